package podlog

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Scene is what a cluster as a whole was going through. The zero Scene is ready to use.
type Scene struct {
	// Latest is the time of the last log line, and Collected when a must-gather began.
	Latest    int64 `json:"latest,omitempty"`
	Collected int64 `json:"collected,omitempty"`
	// Zoned are the components that wrote last, of those whose times have a zone. The latest is first.
	Zoned []zonedWriter `json:"zoned,omitempty"`
	// Minutes are those in which any component was unsettled, in order.
	Minutes []unsettledMinute `json:"minutes,omitempty"`
	// Rollouts are the cluster's install and upgrades, in order. One that is under way ends at 0.
	Rollouts []period `json:"rollouts,omitempty"`
}

type unsettledMinute struct {
	Minute int64 `json:"minute"`
	// Components holds hashes of up to manyComponents.
	Components []uint32 `json:"components"`
}

type period struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

const (
	minute = int64(time.Minute / time.Microsecond)
	// manyComponents that are unsettled in one minute make it a time of unrest.
	manyComponents = 3
	// unrestMargin covers those that notice a little before or after the many.
	unrestMargin = 2 * minute

	maxUnsettledMinutes, maxRollouts = 1024, 32
)

// Observe takes every line.
func (s *Scene) Observe(line Line) {
	at := line.Event.TimeMicros
	if line.Object.GetKind() == auditsiftv1.KindCollection {
		s.Collected = max(s.Collected, at)
	}
	for _, rollout := range line.Object.GetRollouts() {
		s.addRollout(period{rollout.StartedMicros, rollout.CompletedMicros})
	}
	if at == 0 || line.Test != "" {
		return
	}
	isWritten := IsWritten(line.LogLine)
	if isWritten {
		s.Latest = max(s.Latest, at)
		s.noteZoned(line)
	}
	// An operator is one component, whether its log, an Event or a write shows the change.
	switch changed := line.ChangedOperator(); {
	case changed != "":
		s.addUnsettled(at/minute, uint32(xxh3.HashString(changed)))
	case isWritten && (line.Signs.All(logline.ConnectionFailure|logline.NamesAPIServer) || line.Signs.Any(logline.LeaseLost|logline.Start|logline.ConditionChange)):
		s.addUnsettled(at/minute, uint32(xxh3.HashString(line.Component)))
	}
}

// ObserveChange takes an operator's change of condition that a request has shown at a later time.
func (s *Scene) ObserveChange(component string, changed, shown int64) {
	s.Latest = max(s.Latest, shown)
	s.addUnsettled(changed/minute, uint32(xxh3.HashString(component)))
}

// ShowsTime reports whether anything but manifests says when the input was collected.
func (s *Scene) ShowsTime() bool { return s.Latest != 0 || s.Collected != 0 }

func (s *Scene) addRollout(rollout period) {
	index, found := slices.BinarySearchFunc(s.Rollouts, rollout.From, func(p period, from int64) int { return cmp.Compare(p.From, from) })
	if found {
		s.Rollouts[index].To = max(s.Rollouts[index].To, rollout.To)
		return
	}
	s.Rollouts = slices.Insert(s.Rollouts, index, rollout)
	s.Rollouts = s.Rollouts[max(0, len(s.Rollouts)-maxRollouts):]
}

func (s *Scene) addUnsettled(at int64, component uint32) {
	index, found := slices.BinarySearchFunc(s.Minutes, at, func(m unsettledMinute, at int64) int { return cmp.Compare(m.Minute, at) })
	if !found {
		s.Minutes = slices.Insert(s.Minutes, index, unsettledMinute{Minute: at})
	}
	if known := &s.Minutes[index].Components; len(*known) < manyComponents && !slices.Contains(*known, component) {
		*known = append(*known, component)
	}
	if len(s.Minutes) > maxUnsettledMinutes {
		s.forgetMinutes()
	}
}

// forgetMinutes drops the minutes that can no longer become unrest, and then the oldest.
func (s *Scene) forgetMinutes() {
	const open, kept = 60, maxUnsettledMinutes * 3 / 4
	newest := s.Minutes[len(s.Minutes)-1].Minute
	s.Minutes = slices.DeleteFunc(s.Minutes, func(m unsettledMinute) bool { return len(m.Components) < manyComponents && m.Minute < newest-open })
	s.Minutes = slices.Delete(s.Minutes, 0, max(0, len(s.Minutes)-kept))
}

// View is a [Scene] as it stands at one moment.
type View struct {
	// end is when the logs end, as far as they are complete.
	end int64
	// unrest is in order, and its periods do not touch.
	unrest []period
}

// View works out what verdicts need.
func (s *Scene) View(pass *detectors.Pass) View {
	return View{end: s.end(pass), unrest: s.unrest()}
}

func (s *Scene) end(pass *detectors.Pass) int64 {
	end := s.latestInUTC()
	// A must-gather takes minutes, and the logs that it fetched first stop that much earlier.
	if s.Collected > 0 && end-s.Collected < time.Hour.Microseconds() {
		end = min(end, s.Collected)
	}
	// Lines without a year leave the cluster's clock at zero.
	if now := pass.Now.UnixMicro(); now > 0 {
		end = min(end, now, pass.Settled.UnixMicro())
	}
	return end
}

func (s *Scene) unrest() (merged []period) {
	var all []period
	for _, rollout := range s.Rollouts {
		all = append(all, period{rollout.From, cmp.Or(rollout.To, math.MaxInt64/2)})
	}
	for _, m := range s.Minutes {
		if len(m.Components) == manyComponents {
			all = append(all, period{m.Minute*minute - unrestMargin, (m.Minute+1)*minute + unrestMargin})
		}
	}
	slices.SortFunc(all, func(a, b period) int { return cmp.Compare(a.From, b.From) })
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.From <= merged[last].To {
			merged[last].To = max(merged[last].To, next.To)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// CalmAfter returns when the unrest ended that a moment lies in, or else the moment itself.
// Unrest is an install, an upgrade, or many components in trouble or starting at once.
func (v View) CalmAfter(at int64) int64 {
	index, _ := slices.BinarySearchFunc(v.unrest, at, func(p period, at int64) int { return cmp.Compare(p.To, at) })
	if index < len(v.unrest) && v.unrest[index].From <= at {
		return v.unrest[index].To
	}
	return at
}

// InUnrest reports whether a moment lies in a time of unrest.
func (v View) InUnrest(at int64) bool { return v.CalmAfter(at) != at }

// GoesOn reports whether something that last happened at one time, and comes about once in
// every interval, can still be happening when the logs end. Under backoff each pause is twice the last.
func (v View) GoesOn(last int64, interval time.Duration) bool {
	const slack = 4 * time.Minute
	return v.end-last <= (min(2*interval, longestPause) + slack).Microseconds()
}
