package loops

import (
	"math"
	"slices"
)

// Clock is a cluster's time, as its events tell it.
type Clock struct {
	// Now is the present time in the cluster.
	Now int64
	// Settled is the time up to which all the cluster's events have arrived.
	Settled int64
}

// Fault is a faulty loop, and the component that is blamed for it.
type Fault struct {
	Loop   *Loop
	Blamed string
}

// Judge finds the faults among one group's loops, which it gets busiest first. It must
// ignore minutes whose number is above until. isLasting promises that a later clock
// would give the same verdict, so that the group is not judged again until it changes.
type Judge func(loops []*Loop, clock Clock, until int64) (faults []Fault, isLasting bool)

// group is the loops that are judged together. Its verdict is cached in [Table.faults].
type group struct {
	loops []*Loop
	// judgedAt is the clock of the cached verdict, in units of clockStep.
	judgedAt Clock
	// provedUntil is the last minute that proveFaults has judged. It saves judging the same
	// minutes again for each of the group's loops.
	provedUntil int64
	// isStale is set if the group has changed since it was judged.
	isStale bool
	// isLasting is set if the cached verdict holds for any later clock.
	isLasting bool
	// isPending is set while the group is in [Table.pending].
	isPending bool
}

// markStale makes sure that a group is judged again.
func (t *Table) markStale(g *group) {
	g.isStale = true
	if !g.isPending {
		g.isPending = true
		t.pending = append(t.pending, g)
	}
}

// clockStep is how far the clock must move before an unchanged group is judged again.
const clockStep = minuteMicros / 4

// faultsOf returns the component blamed for each of a group's faulty loops. It judges
// the group only if the cached verdict may be out of date.
func (t *Table) faultsOf(g *group, clock Clock) map[*Loop]string {
	step := Clock{Now: clock.Now / clockStep, Settled: clock.Settled / clockStep}
	// Once all events have arrived, the verdict must go by the exact clock.
	isFinal := clock.Settled >= clock.Now
	isSameClock := g.judgedAt == step && !isFinal
	if !g.isStale && (g.isLasting || isSameClock) {
		return t.faults[g]
	}

	faults, isLasting := t.judgeUntil(g, clock, math.MaxInt64)
	g.isLasting = isLasting
	g.judgedAt = step
	g.isStale = false
	for _, loop := range g.loops {
		if proved := loop.Notes().Proved; proved != "" {
			faults = append(faults, Fault{Loop: loop, Blamed: proved})
		}
	}
	if len(faults) == 0 {
		delete(t.faults, g)
		return nil
	}
	blamed := make(map[*Loop]string, len(faults))
	for _, fault := range faults {
		blamed[fault.Loop] = fault.Blamed
	}
	t.faults[g] = blamed
	return blamed
}

func (t *Table) judgeUntil(g *group, clock Clock, until int64) (faults []Fault, isLasting bool) {
	slices.SortFunc(g.loops, CompareBusiest)
	return t.judge(g.loops, clock, until)
}

// proveFaults makes the faults in a loop's group permanent. It is called before the loop
// archives minutes that the verdict may rest on. The newest minutes are not judged,
// because more of their requests may be on the way.
func (t *Table) proveFaults(loop *Loop, clock Clock) {
	until := loop.minutes.numberFromEnd(unsettledMinutes)
	if loop.Notes().Proved != "" || until == loop.group.provedUntil {
		return
	}
	loop.group.provedUntil = until
	faults, _ := t.judgeUntil(loop.group, clock, until)
	for _, fault := range faults {
		if fault.Loop.Notes().Proved == "" {
			fault.Loop.writableNotes().Proved = fault.Blamed
		}
	}
}

// setClock must be called before a round of judging. A cluster's clock goes back if it
// had followed a few events with a wrong time, and then no cached verdict holds.
func (t *Table) setClock(clock Clock) {
	if clock.Now < t.lastClock.Now || clock.Settled < t.lastClock.Settled {
		for _, g := range t.groups {
			t.markStale(g)
		}
	}
	t.lastClock = clock
}

// Faults returns the faulty loops by the component blamed, busiest first.
func (t *Table) Faults(clock Clock) map[string][]*Loop {
	t.setClock(clock)
	for _, g := range t.pending {
		t.faultsOf(g, clock)
		g.isPending = !g.isLasting
	}
	t.pending = slices.DeleteFunc(t.pending, func(g *group) bool { return !g.isPending })

	faults := map[string][]*Loop{}
	for _, ofGroup := range t.faults {
		for loop, blamed := range ofGroup {
			faults[blamed] = append(faults[blamed], loop)
		}
	}
	for _, loops := range faults {
		slices.SortFunc(loops, CompareBusiest)
	}
	return faults
}
