package loops

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
)

const (
	maxLoops             = 4096
	maxLoopsPerComponent = 2048
	maxRecentBreaks      = 1024
	// A small table of failures forgets nothing, as there is nothing to gain.
	forgetAbove   = 256
	sweepInterval = 10 * minuteMicros
)

// makeRoom is called before each new loop.
func (t *Table) makeRoom(component string, clock Clock) {
	if t.notice(clock); clock.Now >= t.SweptAt+sweepInterval && (len(t.Loops) > forgetAbove || t.limits.ForgetAfter == 0) {
		t.SweptAt = clock.Now
		t.forgetIdle(clock)
	}
	if t.byComponent[component] >= maxLoopsPerComponent {
		t.evictQuarter(clock, func(loop *Loop) bool { return loop.Component() == component })
	}
	if len(t.Loops) >= maxLoops {
		t.evictQuarter(clock, func(*Loop) bool { return true })
	}
}

// endedBefore is the time before which a last request can have no sequel.
func (t *Table) endedBefore(clock Clock) int64 {
	return clock.Now - t.limits.MaxPause.Microseconds() - unsettledMinutes*minuteMicros
}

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
	if t.Ghosts.Latest < idleSince {
		t.Ghosts = ghosts{}
	}
}

func (t *Table) evictQuarter(clock Clock, eligible func(*Loop) bool) {
	type ranked struct {
		*Loop
		worth int
		pace  int64
	}
	var candidates []ranked
	for _, g := range t.groups {
		faults, first, best := t.faultsOf(g, clock), len(candidates), 0
		for _, loop := range g.loops {
			worth := t.worth(loop, faults[loop] != "", clock)
			if best = max(best, worth); eligible(loop) {
				candidates = append(candidates, ranked{loop, worth, loop.pace()})
			}
		}
		for i := range candidates[first:] {
			if candidate := &candidates[first+i]; candidate.Excuses && candidate.Count > 1 {
				candidate.worth = best
			}
		}
	}
	slices.SortFunc(candidates, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.worth, b.worth), cmp.Compare(a.pace, b.pace), cmp.Compare(a.Last(), b.Last()), cmp.Compare(a.Key, b.Key))
	})
	victims, unexcused := map[*Loop]bool{}, map[*group]bool{}
	for _, victim := range candidates[:len(candidates)/4] {
		// One request excuses next to nothing, and a flood of those must not cost a fault.
		if victims[victim.Loop] = true; victim.Excuses && victim.Count > 1 {
			unexcused[victim.group] = true
		}
	}
	for g := range unexcused {
		for _, loop := range g.loops {
			if loop.Notes().Proved == "" {
				victims[loop] = true
			}
		}
	}
	evicted := slices.SortedFunc(maps.Keys(victims), func(a, b *Loop) int { return cmp.Compare(a.Key, b.Key) })
	for _, loop := range evicted {
		t.Ghosts.remember(loop.Key, loop.minutesSeen(), clock.Now)
	}
	t.Evicted += int64(len(evicted))
	t.remove(evicted)
}

// steadyMinutes is as many as it takes to tell a steady loop from a passing name.
const steadyMinutes = 6

func (l *Loop) minutesSeen() int { return min(int(l.earlier)+int(l.minutes.count), steadyMinutes) }

// pace is the requests in an average bucket.
func (l *Loop) pace() int64 {
	var buckets int64
	for range l.buckets {
		buckets++
	}
	return l.Count / buckets
}

// worth ranks a loop by how likely it is to be a fault, or to become one.
func (t *Table) worth(loop *Loop, isFault bool, clock Clock) int {
	switch {
	case isFault && loop.Count > 1:
		return steadyMinutes + 2
	case !isFault && loop.Last() < t.endedBefore(clock):
		return 0
	case loop.minutesSeen() > 1:
		return 1 + loop.minutesSeen()
	case loop.Count > 1, isFault:
		return 2
	}
	return 1
}

func (t *Table) trimRecentBreaks() {
	if len(t.RecentBreaks) < maxRecentBreaks {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(t.RecentBreaks), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(slices.Max(t.RecentBreaks[a]), slices.Max(t.RecentBreaks[b])), cmp.Compare(a, b))
	})
	for _, object := range oldestFirst[:maxRecentBreaks/2] {
		delete(t.RecentBreaks, object)
	}
}

// ghosts remembers evicted keys in two generations of Bloom filter. In a flood
// of names, a slow loop is evicted between its requests like any key seen once;
// being found here, with more minutes each time, is what saves it.
type ghosts struct {
	Current  []byte `json:"current"`
	Previous []byte `json:"previous"`
	Added    int    `json:"added"`
	// Rotated is set once a generation has been discarded.
	Rotated bool  `json:"rotated"`
	Latest  int64 `json:"latest"`
}

// About one false match in a thousand.
const (
	ghostsPerGeneration = 1 << 17
	ghostBits           = 16 * ghostsPerGeneration
	ghostProbes         = 8
)

func ghostBit(key uint64, probe int) (index uint64, mask byte) {
	bit := (key + uint64(probe)*(key>>32|1)) % ghostBits
	return bit / 8, 1 << (bit % 8)
}

// remember adds a key once as it is, and once more under its number of minutes.
func (g *ghosts) remember(key uint64, minutes int, now int64) {
	if g.add(key, now); minutes > 1 {
		g.add(levelKey(key, minutes), now)
	}
}

// minutes is 0 for a key that is not remembered.
func (g *ghosts) minutes(key uint64) int {
	if !g.has(key) {
		return 0
	}
	for minutes := steadyMinutes; minutes > 1; minutes-- {
		if g.has(levelKey(key, minutes)) {
			return minutes
		}
	}
	return 1
}

func levelKey(key uint64, minutes int) uint64 {
	return bits.RotateLeft64(key, 7*minutes) ^ uint64(minutes)
}

func (g *ghosts) add(key uint64, now int64) {
	if g.Current == nil || g.Added == ghostsPerGeneration {
		*g = ghosts{Current: make([]byte, ghostBits/8), Previous: g.Current, Rotated: g.Previous != nil}
	}
	for probe := range ghostProbes {
		index, mask := ghostBit(key, probe)
		g.Current[index] |= mask
	}
	g.Added, g.Latest = g.Added+1, now
}

func (g *ghosts) has(key uint64) bool { return inFilter(g.Current, key) || inFilter(g.Previous, key) }

func inFilter(filter []byte, key uint64) bool {
	for probe := range ghostProbes {
		if index, mask := ghostBit(key, probe); filter == nil || filter[index]&mask == 0 {
			return false
		}
	}
	return true
}
