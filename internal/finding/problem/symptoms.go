package problem

import (
	"net/http"
	"slices"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	// chronicWithin is how soon after a log starts an old fault shows in it.
	chronicWithin = 10 * time.Minute
	// spellGap is the longest pause of a loop, by default.
	spellGap = 20 * time.Minute
)

// A sign is a finding whose component may be the victim of something else.
type sign struct {
	*auditsiftv1.Finding
	// follows is set if it can be part of an outage, but is no evidence of one.
	follows bool
	// spells are in time order, and there is at least one.
	spells []spell
}

// A spell is a stretch of a finding with no long pause.
type spell struct {
	from, to time.Time
	// blur is how much later than from it may have begun, which a timeline does not tell.
	blur    time.Duration
	count   int64
	periods []*auditsiftv1.Period
}

// signOf reports whether a finding is a sign. Its cluster may be nil.
func signOf(f *auditsiftv1.Finding, cluster *auditsiftv1.Cluster) (sign, bool) {
	s, mustBeNew := sign{Finding: f}, false
	switch f.Detector {
	case "throttled-client", "server-errors", "webhook-failure", "watch-churn", "leader-flapping", "degraded-on-transient-error":
	case "forbidden-loop":
		mustBeNew = len(f.Targets) == 0 || f.Targets[0].Code != http.StatusUnauthorized
	case "list-storm", "update-conflict-loop":
		s.follows, mustBeNew = true, true
	default:
		return s, false
	}
	if f.FirstSeen == nil || f.LastSeen == nil {
		return s, false
	}
	s.spells = spellsOf(f)
	logStart := cluster.GetFirstEvent()
	return s, !mustBeNew || logStart != nil && f.FirstSeen.AsTime().Sub(logStart.AsTime()) >= chronicWithin
}

// spellsOf leaves out stray requests. A finding counts every request on its
// targets, so one 429 a day later would otherwise make it outlast its outage.
func spellsOf(f *auditsiftv1.Finding) []spell {
	first, last := f.FirstSeen.AsTime(), f.LastSeen.AsTime()
	spells, largest := []spell{{from: first}}, int64(0)
	for i, period := range f.Timeline {
		start, width := period.Start.AsTime(), time.Duration(period.Seconds)*time.Second
		if i > 0 && start.Sub(spells[len(spells)-1].to) > spellGap {
			spells = append(spells, spell{from: start, blur: width})
		}
		current := &spells[len(spells)-1]
		current.to, current.count, current.periods = start.Add(width), current.count+period.Count, append(current.periods, period)
		largest = max(largest, current.count)
	}
	spells[len(spells)-1].to = last
	return slices.DeleteFunc(spells, func(s spell) bool { return s.count < 10 && 4*s.count < largest })
}
