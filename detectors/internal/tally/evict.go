package tally

import (
	"cmp"
	"maps"
	"slices"
)

const (
	maxLoops             = 4096
	maxLoopsPerComponent = 2048
	maxRecentBreaks      = 1024
	// A table below forgetAbove forgets nothing, as there is nothing to gain.
	forgetAbove = 256
	hourMicros  = 60 * minuteMicros
	forgetAfter = 6 * hourMicros
)

// makeRoom is called before each new loop.
func (t *Table) makeRoom(component string, now int64) {
	if hour := now / hourMicros; hour > t.sweptHour && len(t.loops) > forgetAbove {
		t.sweptHour = hour
		t.forgetIdle(now)
	}
	if t.byComponent[component] >= maxLoopsPerComponent {
		t.evictQuarter(now, func(loop *Loop) bool { return loop.Component == component })
	}
	if len(t.loops) >= maxLoops {
		t.evictQuarter(now, func(*Loop) bool { return true })
	}
}

func (t *Table) forgetIdle(now int64) {
	idleSince := now - max(forgetAfter, 2*t.rule.MaxPause.Microseconds())
	for _, loop := range t.loops {
		if loop.Last() < idleSince && !t.rule.Holds(loop) {
			t.remove(loop)
		}
	}
	if t.ghosts.Latest < idleSince {
		t.ghosts = ghosts{}
	}
}

func (t *Table) evictQuarter(now int64, eligible func(*Loop) bool) {
	type ranked struct {
		*Loop
		worth int
	}
	var candidates []ranked
	for _, loop := range t.loops {
		if eligible(loop) {
			candidates = append(candidates, ranked{loop, t.worth(loop, now)})
		}
	}
	slices.SortFunc(candidates, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.worth, b.worth), cmp.Compare(a.Last(), b.Last()), cmp.Compare(a.Key, b.Key))
	})
	for _, victim := range candidates[:len(candidates)/4] {
		t.remove(victim.Loop)
		t.ghosts.add(victim.Key, now)
		t.Evicted++
	}
}

// worth ranks a loop by how likely it is to be a fault, or to become one.
func (t *Table) worth(loop *Loop, now int64) int {
	switch {
	case t.rule.Holds(loop):
		return 5
	case now-loop.Last() > t.rule.MaxPause.Microseconds()+unsettledMinutes*minuteMicros:
		return 0
	case len(loop.Minutes) > 2, len(loop.Minutes) > 1 && loop.Returned:
		return 4
	case len(loop.Minutes) > 1, loop.Returned:
		return 3
	case loop.Count > 1:
		return 2
	}
	return 1
}

func (t *Table) trimRecentBreaks() {
	if len(t.recentBreaks) < maxRecentBreaks {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(t.recentBreaks), func(a, b uint64) int {
		return cmp.Or(cmp.Compare(slices.Max(t.recentBreaks[a]), slices.Max(t.recentBreaks[b])), cmp.Compare(a, b))
	})
	for _, object := range oldestFirst[:maxRecentBreaks/2] {
		delete(t.recentBreaks, object)
	}
}

// ghosts remembers evicted keys in two generations of Bloom filter. In a flood
// of names, a slow loop is evicted between its requests like any key seen once;
// being found here is what saves it the second time.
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
