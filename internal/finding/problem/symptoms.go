package problem

import (
	"net/http"
	"slices"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	// chronicWithin is how soon after the start of a log a long-standing fault shows in it.
	chronicWithin = 10 * time.Minute
	// maxBurstPause is the longest pause within one burst. It is the longest pause that a loop can have by default.
	maxBurstPause = 20 * time.Minute
)

// A symptom is a finding whose component may be the victim of an outage.
type symptom struct {
	*auditsiftv1.Finding
	// secondary is set if the finding can be part of an outage, but is no evidence of one.
	secondary bool
	// bursts are in time order, and there is at least one.
	bursts []burst
}

func (s symptom) start() time.Time { return s.bursts[0].from }

func (s symptom) end() time.Time { return s.lastBurst().to }

func (s symptom) lastBurst() burst { return s.bursts[len(s.bursts)-1] }

// A burst is a stretch of a finding's timeline with no long pause.
type burst struct {
	from, to time.Time
	// startUncertainty is how long after from the burst may really have begun. A timeline
	// gives only the period that a request fell in.
	startUncertainty time.Duration
	count            int64
	periods          []*auditsiftv1.Period
}

// asSymptom returns a finding as a symptom, and reports whether it is one. The cluster may be nil.
func asSymptom(f *auditsiftv1.Finding, cluster *auditsiftv1.Cluster) (symptom, bool) {
	s := symptom{Finding: f}
	// Some faults are symptoms only if they were not already there when the log began.
	mustBeNew := false
	switch f.Detector {
	case "throttled-client", "server-errors", "webhook-failure", "watch-churn", "leader-flapping", "degraded-on-transient-error":
	case "forbidden-loop":
		mustBeNew = len(f.Targets) == 0 || f.Targets[0].Code != http.StatusUnauthorized
	case "list-storm", "update-conflict-loop":
		s.secondary = true
		mustBeNew = true
	default:
		return s, false
	}
	if f.FirstSeen == nil || f.LastSeen == nil {
		return s, false
	}
	s.bursts = burstsOf(f)
	logStart := cluster.GetFirstEvent()
	isNew := logStart != nil && f.FirstSeen.AsTime().Sub(logStart.AsTime()) >= chronicWithin
	return s, isNew || !mustBeNew
}

// burstsOf divides a finding's timeline at its long pauses, and leaves out stray requests.
// A finding counts every request on its targets, so one 429 a day later would otherwise
// make the finding outlast its outage.
func burstsOf(f *auditsiftv1.Finding) []burst {
	bursts := []burst{{from: f.FirstSeen.AsTime()}}
	var largest int64
	for i, period := range f.Timeline {
		start := period.Start.AsTime()
		width := time.Duration(period.Seconds) * time.Second
		if i > 0 && start.Sub(bursts[len(bursts)-1].to) > maxBurstPause {
			bursts = append(bursts, burst{from: start, startUncertainty: width})
		}
		current := &bursts[len(bursts)-1]
		current.to = start.Add(width)
		current.count += period.Count
		current.periods = append(current.periods, period)
		largest = max(largest, current.count)
	}
	bursts[len(bursts)-1].to = f.LastSeen.AsTime()
	isStray := func(b burst) bool { return b.count < 10 && 4*b.count < largest }
	return slices.DeleteFunc(bursts, isStray)
}
