package tally

import (
	"math"
	"slices"
)

// Clock is the cluster's time, and the time up to which its events are complete.
type Clock struct{ Now, Settled int64 }

// Fault is a loop that is one, and the component that it is put down to.
type Fault struct {
	Loop   *Loop
	Blamed string
}

// Judge finds the faults among one group's loops, which come busiest first, in
// their minutes up to until.
type Judge func(loops []*Loop, clock Clock, until int64) []Fault

// group is the loops that are judged together, and their verdict.
type group struct {
	loops []*Loop
	// faults holds for judgedAt, unless stale.
	faults   map[*Loop]string
	judgedAt Clock
	stale    bool
	// provedUntil spares judging the same minutes again for each loop that ages.
	provedUntil int64
}

// clockStep is how far the clock moves before an unchanged group is judged again.
const clockStep = minuteMicros / 4

func (t *Table) faultsOf(g *group, clock Clock) map[*Loop]string {
	step := Clock{clock.Now / clockStep, clock.Settled / clockStep}
	isFinal := clock.Settled >= clock.Now
	if !g.stale && g.judgedAt == step && !isFinal {
		return g.faults
	}
	g.faults, g.judgedAt, g.stale = nil, step, false
	faults := t.judgeUntil(g, clock, math.MaxInt64)
	for _, loop := range g.loops {
		if loop.Proved != "" {
			faults = append(faults, Fault{loop, loop.Proved})
		}
	}
	if len(faults) > 0 {
		g.faults = make(map[*Loop]string, len(faults))
	}
	for _, fault := range faults {
		g.faults[fault.Loop] = fault.Blamed
	}
	return g.faults
}

func (t *Table) judgeUntil(g *group, clock Clock, until int64) []Fault {
	slices.SortFunc(g.loops, CompareBusiest)
	return t.judge(g.loops, clock, until)
}

// prove makes a verdict last, before the loop lets go of a minute that it may
// rest on. The newest minutes are left out, as more of them may be on the way.
func (t *Table) prove(loop *Loop, clock Clock) {
	until := loop.Minutes[len(loop.Minutes)-unsettledMinutes-1].number()
	if loop.Proved != "" || until == loop.group.provedUntil {
		return
	}
	loop.group.provedUntil = until
	for _, fault := range t.judgeUntil(loop.group, clock, until) {
		if fault.Loop.Proved == "" {
			fault.Loop.Proved = fault.Blamed
		}
	}
}

// Faults returns the loops that are faults, by the component blamed, busiest first.
func (t *Table) Faults(clock Clock) map[string][]*Loop {
	faults := map[string][]*Loop{}
	for _, g := range t.groups {
		for loop, blamed := range t.faultsOf(g, clock) {
			faults[blamed] = append(faults[blamed], loop)
		}
	}
	for _, loops := range faults {
		slices.SortFunc(loops, CompareBusiest)
	}
	return faults
}
