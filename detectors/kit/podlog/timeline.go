package podlog

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// clusterHistory is the stored record of what a cluster as a whole was going through, from
// which a [Timeline] is made. Its times are in microseconds. The zero value is ready to use.
type clusterHistory struct {
	// Latest is the time of the last log line.
	Latest int64 `json:"latest,omitempty"`
	// Collected is the time at which a must-gather began.
	Collected int64 `json:"collected,omitempty"`
	// Zoned are the components that wrote last, of those whose times have a zone. The latest is first.
	Zoned []zonedWriter `json:"zoned,omitempty"`
	// Minutes are the minutes in which any component was in trouble or starting, in order.
	Minutes []unsettledMinute `json:"minutes,omitempty"`
	// Rollouts are the cluster's install and upgrades, in order. A rollout that is under way has a To of 0.
	Rollouts []period `json:"rollouts,omitempty"`
}

type unsettledMinute struct {
	// Minute counts from 1970.
	Minute int64 `json:"minute"`
	// Components holds the hashes of the components' names, up to manyComponents of them.
	Components []uint32 `json:"components"`
}

type period struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

const (
	minute = int64(time.Minute / time.Microsecond)
	// manyComponents is how many components must be in trouble in one minute to make it a disruption.
	manyComponents = 3
	// disruptionMargin widens a disruption, for the components that notice it a little earlier or later.
	disruptionMargin = 2 * minute

	maxUnsettledMinutes, maxRollouts = 1024, 32
)

// observe must be given every log line and every object of a manifest.
func (h *clusterHistory) observe(line Line) {
	at := line.Event.TimeMicros
	if line.Object.GetKind() == auditsiftv1.KindCollection {
		h.Collected = max(h.Collected, at)
	}
	for _, rollout := range line.Object.GetRollouts() {
		h.addRollout(period{rollout.StartedMicros, rollout.CompletedMicros})
	}
	if at == 0 || line.Test != "" {
		return
	}
	isOutput := IsProgramOutput(line.LogLine)
	if isOutput {
		h.Latest = max(h.Latest, at)
		h.noteZoned(line)
	}
	// An operator is one component, whether its log, an Event or a write shows the change.
	if operator := line.ChangedOperator(); operator != "" {
		h.addUnsettled(at/minute, uint32(xxh3.HashString(operator)))
		return
	}
	lostAPIServer := line.Is(ConnectionFailure) && line.Is(namesAPIServer)
	if isOutput && (lostAPIServer || line.Is(LeaseLost|Start|ConditionChange)) {
		h.addUnsettled(at/minute, uint32(xxh3.HashString(line.Component)))
	}
}

func (h *clusterHistory) addRollout(rollout period) {
	index, found := slices.BinarySearchFunc(h.Rollouts, rollout.From, func(p period, from int64) int { return cmp.Compare(p.From, from) })
	if found {
		h.Rollouts[index].To = max(h.Rollouts[index].To, rollout.To)
		return
	}
	h.Rollouts = slices.Insert(h.Rollouts, index, rollout)
	h.Rollouts = h.Rollouts[max(0, len(h.Rollouts)-maxRollouts):]
}

func (h *clusterHistory) addUnsettled(at int64, component uint32) {
	index, found := slices.BinarySearchFunc(h.Minutes, at, func(m unsettledMinute, at int64) int { return cmp.Compare(m.Minute, at) })
	if !found {
		h.Minutes = slices.Insert(h.Minutes, index, unsettledMinute{Minute: at})
	}
	m := &h.Minutes[index]
	if len(m.Components) < manyComponents && !slices.Contains(m.Components, component) {
		m.Components = append(m.Components, component)
	}
	if len(h.Minutes) > maxUnsettledMinutes {
		h.forgetMinutes()
	}
}

// forgetMinutes drops the minutes that are too old to become a disruption, and then the oldest of the rest.
func (h *clusterHistory) forgetMinutes() {
	const minutesStillOpen, kept = 60, maxUnsettledMinutes * 3 / 4
	newest := h.Minutes[len(h.Minutes)-1].Minute
	h.Minutes = slices.DeleteFunc(h.Minutes, func(m unsettledMinute) bool {
		return len(m.Components) < manyComponents && m.Minute < newest-minutesStillOpen
	})
	h.Minutes = slices.Delete(h.Minutes, 0, max(0, len(h.Minutes)-kept))
}

// Timeline says when a cluster as a whole was disrupted, and when its logs end. A detector
// uses it to tell a component's own fault from the cluster's trouble, and a fault that goes
// on from one that has ended. A Timeline is valid for one report.
type Timeline struct {
	// end is the time at which the logs end, as far as they are complete.
	end int64
	// disruptions are in order, and do not touch one another.
	disruptions []period
}

func (h *clusterHistory) timeline(pass *detectors.Pass) Timeline {
	return Timeline{end: h.end(pass), disruptions: h.disruptions()}
}

// end returns the time up to which all the logs are complete.
func (h *clusterHistory) end(pass *detectors.Pass) int64 {
	end := h.latestInUTC()
	// A must-gather takes minutes, and the logs that it fetched first stop that much earlier.
	if h.Collected > 0 && end-h.Collected < time.Hour.Microseconds() {
		end = min(end, h.Collected)
	}
	// Lines without a year leave the cluster's clock at zero.
	if now := pass.Now.UnixMicro(); now > 0 {
		end = min(end, now, pass.Settled.UnixMicro())
	}
	return end
}

// disruptions merges the rollouts and the minutes in which many components were in trouble.
func (h *clusterHistory) disruptions() (merged []period) {
	var all []period
	for _, rollout := range h.Rollouts {
		all = append(all, period{rollout.From, cmp.Or(rollout.To, math.MaxInt64/2)})
	}
	for _, m := range h.Minutes {
		if len(m.Components) == manyComponents {
			all = append(all, period{m.Minute*minute - disruptionMargin, (m.Minute+1)*minute + disruptionMargin})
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

// disruptionEnd returns the end of the disruption that a moment lies in, or else the moment itself.
func (t Timeline) disruptionEnd(at int64) int64 {
	index, _ := slices.BinarySearchFunc(t.disruptions, at, func(p period, at int64) int { return cmp.Compare(p.To, at) })
	if index < len(t.disruptions) && t.disruptions[index].From <= at {
		return t.disruptions[index].To
	}
	return at
}

// IsDisrupted reports whether the cluster was disrupted at a moment: it was being installed
// or upgraded, or several components were in trouble or starting at about that time.
func (t Timeline) IsDisrupted(at time.Time) bool {
	micros := at.UnixMicro()
	return t.disruptionEnd(micros) != micros
}

// IsOngoing reports whether something that comes about once in every interval, and was last
// seen at last, can still be happening when the logs end. It allows for backoff, under
// which each pause is twice the one before.
func (t Timeline) IsOngoing(last time.Time, interval time.Duration) bool {
	const slack = 4 * time.Minute
	return t.end-last.UnixMicro() <= (min(2*interval, longestPause) + slack).Microseconds()
}
