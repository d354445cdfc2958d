package loops

import (
	"cmp"
	"maps"
	"slices"
)

const (
	maxLoops             = 4096
	maxLoopsPerComponent = 2048
	// maxRecentBreaks bounds the groups in [Table.RecentBreaks].
	maxRecentBreaks = 1024
	// sweepInterval is how often, by the cluster's clock, a table forgets its idle loops.
	sweepInterval = 10 * minuteMicros
	// smallTable is the number of loops up to which a table forgets nothing, because there
	// is little to gain. It does not apply if [Limits.ForgetAfter] is 0.
	smallTable = 256
)

// makeRoom is called before each new loop. It forgets idle loops if that is due, and
// evicts others if the component or the table is at its limit.
func (t *Table) makeRoom(component string, clock Clock) {
	t.setClock(clock)
	worthSweeping := len(t.Loops) > smallTable || t.limits.ForgetAfter == 0
	if worthSweeping && clock.Now >= t.SweptAt+sweepInterval {
		t.SweptAt = clock.Now
		t.forgetIdle(clock)
	}
	if t.loopsByComponent[component] >= maxLoopsPerComponent {
		t.evictQuarter(clock, func(loop *Loop) bool { return loop.Component() == component })
	}
	if len(t.Loops) >= maxLoops {
		t.evictQuarter(clock, func(*Loop) bool { return true })
	}
}

// endedBefore returns a time such that a loop whose last request is earlier has ended.
// Not even a late request can continue such a loop.
func (t *Table) endedBefore(clock Clock) int64 {
	return clock.Now - t.limits.MaxPause.Microseconds() - unsettledMinutes*minuteMicros
}

// forgetIdle removes the loops that ended long enough ago and are no faults. A loop that
// excuses others stays for as long as any of those others does.
func (t *Table) forgetIdle(clock Clock) {
	idleSince := min(t.endedBefore(clock), clock.Now-t.limits.ForgetAfter.Microseconds())
	var idle []*Loop
	for _, g := range t.groups {
		faults := t.faultsOf(g, clock)
		isIdle := func(loop *Loop) bool { return loop.Last() < idleSince && faults[loop] == "" }
		needsExcuses := slices.ContainsFunc(g.loops, func(loop *Loop) bool { return !loop.Excuses && !isIdle(loop) })
		for _, loop := range g.loops {
			if isIdle(loop) && (!loop.Excuses || !needsExcuses) {
				idle = append(idle, loop)
			}
		}
	}
	t.remove(idle)
	if t.EvictedKeys.Latest < idleSince {
		t.EvictedKeys = evictedKeys{}
	}
}

// evictQuarter evicts the quarter of the eligible loops that are least worth keeping.
func (t *Table) evictQuarter(clock Clock, eligible func(*Loop) bool) {
	candidates := t.rankForEviction(clock, eligible)
	victims := map[*Loop]bool{}
	lostAnExcuse := map[*group]bool{}
	for _, victim := range candidates[:len(candidates)/4] {
		victims[victim.Loop] = true
		if victim.isRealExcuse() {
			lostAnExcuse[victim.group] = true
		}
	}
	// Without its excuse a group could be judged wrongly, so its unproved loops go too.
	for g := range lostAnExcuse {
		for _, loop := range g.loops {
			if loop.Notes().Proved == "" {
				victims[loop] = true
			}
		}
	}
	evicted := slices.SortedFunc(maps.Keys(victims), func(a, b *Loop) int { return cmp.Compare(a.Key, b.Key) })
	for _, loop := range evicted {
		t.EvictedKeys.remember(loop.Key, loop.minutesSeen(), clock.Now)
	}
	t.Evicted += int64(len(evicted))
	t.remove(evicted)
}

// candidate is a loop that could be evicted, with the figures that it is ranked by.
type candidate struct {
	*Loop
	priority          int
	requestsPerBucket int64
}

// rankForEviction returns the eligible loops, with those to evict first at the front.
func (t *Table) rankForEviction(clock Clock, eligible func(*Loop) bool) []candidate {
	var candidates []candidate
	for _, g := range t.groups {
		faults := t.faultsOf(g, clock)
		groupStart := len(candidates)
		highest := 0
		for _, loop := range g.loops {
			priority := t.priority(loop, faults[loop] != "", clock)
			highest = max(highest, priority)
			if eligible(loop) {
				candidates = append(candidates, candidate{loop, priority, loop.requestsPerBucket()})
			}
		}
		// An excuse is worth as much as the best loop that it excuses.
		for i := groupStart; i < len(candidates); i++ {
			if candidates[i].isRealExcuse() {
				candidates[i].priority = highest
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.priority, b.priority),
			cmp.Compare(a.requestsPerBucket, b.requestsPerBucket),
			cmp.Compare(a.Last(), b.Last()),
			cmp.Compare(a.Key, b.Key),
		)
	})
	return candidates
}

// isRealExcuse leaves out an excusing loop of one request. That excuses next to nothing,
// and a flood of such loops must not cause a fault to be evicted.
func (l *Loop) isRealExcuse() bool { return l.Excuses && l.Count > 1 }

// steadyMinutes is how many minutes with requests it takes to tell a steady loop from a
// name that is only passing.
const steadyMinutes = 6

// minutesSeen counts the minutes in which the loop's key has had requests, across
// evictions, up to steadyMinutes.
func (l *Loop) minutesSeen() int {
	return min(int(l.minutesBeforeEviction)+int(l.minutes.count), steadyMinutes)
}

func (l *Loop) requestsPerBucket() int64 {
	var buckets int64
	for range l.buckets {
		buckets++
	}
	return l.Count / buckets
}

// A loop's priority says how likely it is to be a fault, or to become one. Loops of
// the lowest priority are evicted first.
const (
	priorityEnded      = 0
	priorityOneRequest = 1
	// priorityOneMinute is for several requests in one minute, or for a fault of one
	// request. Each further minute seen adds 1.
	priorityOneMinute = 2
	priorityFault     = priorityOneMinute + steadyMinutes
)

func (t *Table) priority(loop *Loop, isFault bool, clock Clock) int {
	switch {
	case isFault && loop.Count > 1:
		return priorityFault
	case !isFault && loop.Last() < t.endedBefore(clock):
		return priorityEnded
	case loop.minutesSeen() > 1:
		return priorityOneMinute + loop.minutesSeen() - 1
	case loop.Count > 1, isFault:
		return priorityOneMinute
	}
	return priorityOneRequest
}

// trimRecentBreaks drops the older half of [Table.RecentBreaks] if that map is full.
func (t *Table) trimRecentBreaks() {
	if len(t.RecentBreaks) < maxRecentBreaks {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(t.RecentBreaks), func(a, b uint64) int {
		latestA, latestB := slices.Max(t.RecentBreaks[a]), slices.Max(t.RecentBreaks[b])
		return cmp.Or(cmp.Compare(latestA, latestB), cmp.Compare(a, b))
	})
	for _, groupKey := range oldestFirst[:maxRecentBreaks/2] {
		delete(t.RecentBreaks, groupKey)
	}
}
