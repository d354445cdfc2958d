package engine

import (
	"cmp"
	"slices"
	"time"
)

// clock works out a cluster's own time from its events, so that a few wrong timestamps
// do not move it. It is the periods in which the cluster sent events, oldest first.
// All times are in microseconds since the Unix epoch.
type clock []period

// period is a stretch of time in which a cluster sent events with no gap longer than maxGap.
type period struct {
	First  int64 `json:"first"`
	Last   int64 `json:"last"`
	Events int64 `json:"events"`
}

const (
	// maxGap is well under endedAfter, so that a stray timestamp near enough to
	// join a period is too near to end a finding.
	maxGap     = int64(30 * time.Minute / time.Microsecond)
	maxPeriods = 16
)

// isEstablished reports whether a period is more than a few wrong timestamps.
func (p period) isEstablished() bool {
	return p.Events >= 10 && p.Last-p.First >= time.Minute.Microseconds()
}

func (p period) isNear(other period) bool {
	return p.First <= other.Last+maxGap && p.Last >= other.First-maxGap
}

func (p period) mergedWith(other period) period {
	return period{First: min(p.First, other.First), Last: max(p.Last, other.Last), Events: p.Events + other.Events}
}

// with returns the clock with a period added, and merged with the periods near it.
// Like append, it can reuse the clock's memory.
func (c clock) with(added period) clock {
	// Nearly every event continues the latest period.
	if last := len(c) - 1; last >= 0 && added.First >= c[last].First && added.First <= c[last].Last+maxGap {
		c[last] = c[last].mergedWith(added)
		return c
	}
	apart := c[:0]
	for _, known := range c {
		if known.isNear(added) {
			added = added.mergedWith(known)
		} else {
			apart = append(apart, known)
		}
	}
	index, _ := slices.BinarySearchFunc(apart, added, func(a, b period) int { return cmp.Compare(a.First, b.First) })
	c = slices.Insert(apart, index, added)
	if len(c) <= maxPeriods {
		return c
	}
	// Drop the oldest period that is not the current one.
	if c.currentIndex() == 0 {
		return slices.Delete(c, 1, 2)
	}
	return slices.Delete(c, 0, 1)
}

// currentIndex picks the period that the cluster's time is in. A later period takes
// over from an earlier one if it is established, or has more events.
func (c clock) currentIndex() (index int) {
	for i, candidate := range c {
		if candidate.isEstablished() || candidate.Events > c[index].Events {
			index = i
		}
	}
	return index
}

// now returns the cluster's time. It is 0 until an event with a time has arrived.
func (c clock) now() int64 {
	if len(c) == 0 {
		return 0
	}
	return c[c.currentIndex()].Last
}

// start returns when the first established period began, or the current period if none
// is established. The clock must not be empty.
func (c clock) start() int64 {
	if first := slices.IndexFunc(c, period.isEstablished); first >= 0 {
		return c[first].First
	}
	return c[c.currentIndex()].First
}

// horizon returns the latest time that may be real. Unlike now, it includes sparse
// events after the current period, as long as each follows within 30 days.
func (c clock) horizon() int64 {
	const furthest = int64(30 * 24 * time.Hour / time.Microsecond)
	horizon := c.now()
	for _, later := range c {
		if later.Last > horizon && later.First-horizon < furthest {
			horizon = later.Last
		}
	}
	return horizon
}
