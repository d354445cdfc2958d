package engine

import (
	"cmp"
	"slices"
	"time"
)

// era is a stretch of time in which a cluster sent events with no long gap.
type era struct {
	First  int64 `json:"first"`
	Last   int64 `json:"last"`
	Events int64 `json:"events"`
}

const (
	// eraGap is well under endedAfter, so that a stray timestamp near enough to
	// join an era is too near to end a finding.
	eraGap  = int64(30 * time.Minute / time.Microsecond)
	maxEras = 16
)

// established reports whether an era is more than a few wrong timestamps.
func (e era) established() bool {
	return e.Events >= 10 && e.Last-e.First >= time.Minute.Microseconds()
}

// clock is a cluster's own time, as its eras in order.
type clock []era

func (c clock) with(more era) clock {
	if last := len(c) - 1; last >= 0 && more.First >= c[last].First && more.First <= c[last].Last+eraGap {
		c[last].Last, c[last].Events = max(c[last].Last, more.Last), c[last].Events+more.Events
		return c
	}
	c = slices.DeleteFunc(c, func(near era) bool {
		if near.First > more.Last+eraGap || near.Last < more.First-eraGap {
			return false
		}
		more = era{min(near.First, more.First), max(near.Last, more.Last), near.Events + more.Events}
		return true
	})
	index, _ := slices.BinarySearchFunc(c, more, func(a, b era) int { return cmp.Compare(a.First, b.First) })
	if c = slices.Insert(c, index, more); len(c) <= maxEras {
		return c
	}
	if c.current() == 0 {
		return slices.Delete(c, 1, 2)
	}
	return slices.Delete(c, 0, 1)
}

// current is the latest era that is established, or is the largest.
func (c clock) current() (index int) {
	for i, candidate := range c {
		if candidate.established() || candidate.Events > c[index].Events {
			index = i
		}
	}
	return index
}

// now is zero before any event with a time.
func (c clock) now() int64 {
	if len(c) == 0 {
		return 0
	}
	return c[c.current()].Last
}

// start is where the first era begins that is more than strays. There must be an era.
func (c clock) start() int64 {
	if first := slices.IndexFunc(c, era.established); first >= 0 {
		return c[first].First
	}
	return c[c.current()].First
}

// horizon is the last time that may be real: unlike now, it takes in a sparse tail.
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
