package loops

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
// their minutes up to until. isLasting says that a later clock would find the same.
type Judge func(loops []*Loop, clock Clock, until int64) (faults []Fault, isLasting bool)

// group is the loops that are judged together, and their verdict.
type group struct {
	loops []*Loop
	// judgedAt is the step of the clock for which the table's faults hold, unless they are stale or lasting.
	judgedAt Clock
	// provedUntil spares judging the same minutes again for each loop that ages.
	provedUntil      int64
	stale, isLasting bool
	// isPending is set while the table lists it as such.
	isPending bool
}

// touch has a group judged again.
func (t *Table) touch(g *group) {
	if g.stale = true; !g.isPending {
		t.pending, g.isPending = append(t.pending, g), true
	}
}

// clockStep is how far the clock moves before an unchanged group is judged again.
const clockStep = minuteMicros / 4

func (t *Table) faultsOf(g *group, clock Clock) map[*Loop]string {
	step := Clock{clock.Now / clockStep, clock.Settled / clockStep}
	isFinal := clock.Settled >= clock.Now
	if !g.stale && (g.isLasting || g.judgedAt == step && !isFinal) {
		return t.faults[g]
	}
	var faults []Fault
	faults, g.isLasting = t.judgeUntil(g, clock, math.MaxInt64)
	g.judgedAt, g.stale = step, false
	for _, loop := range g.loops {
		if loop.Notes().Proved != "" {
			faults = append(faults, Fault{loop, loop.Notes().Proved})
		}
	}
	if len(faults) == 0 {
		delete(t.faults, g)
		return nil
	}
	t.faults[g] = make(map[*Loop]string, len(faults))
	for _, fault := range faults {
		t.faults[g][fault.Loop] = fault.Blamed
	}
	return t.faults[g]
}

func (t *Table) judgeUntil(g *group, clock Clock, until int64) (faults []Fault, isLasting bool) {
	slices.SortFunc(g.loops, CompareBusiest)
	return t.judge(g.loops, clock, until)
}

// prove makes a verdict last, before the loop lets go of a minute that it may
// rest on. The newest minutes are left out, as more of them may be on the way.
func (t *Table) prove(loop *Loop, clock Clock) {
	until := loop.minutes.newest(unsettledMinutes)
	if loop.Notes().Proved != "" || until == loop.group.provedUntil {
		return
	}
	loop.group.provedUntil = until
	faults, _ := t.judgeUntil(loop.group, clock, until)
	for _, fault := range faults {
		if fault.Loop.Notes().Proved == "" {
			fault.Loop.ownNotes().Proved = fault.Blamed
		}
	}
}

// notice comes before a round of judging. A clock goes back when it has taken strays
// for the cluster's time, and then no verdict lasts.
func (t *Table) notice(clock Clock) {
	if clock.Now < t.clock.Now || clock.Settled < t.clock.Settled {
		for _, g := range t.groups {
			t.touch(g)
		}
	}
	t.clock = clock
}

// Faults returns the loops that are faults, by the component blamed, busiest first.
func (t *Table) Faults(clock Clock) map[string][]*Loop {
	t.notice(clock)
	t.pending = slices.DeleteFunc(t.pending, func(g *group) bool {
		t.faultsOf(g, clock)
		g.isPending = !g.isLasting
		return g.isLasting
	})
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
