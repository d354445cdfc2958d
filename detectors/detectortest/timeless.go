package detectortest

import (
	"cmp"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
)

// checkTimeless asks one state for its findings as the clock moves on, and compares each
// answer with that of a state that has never been asked. A Timeless Tally keeps its first
// verdict on a group, so the two differ if its Judge does read the clock. The check
// sees only what is reported, and so it works however the Tally is wrapped.
func (f *fixture) checkTimeless(observed *engine.DetectorState) {
	f.t.Helper()
	cluster := observed.Cluster()
	if cluster.FirstEvent == nil {
		return
	}
	first, last := cluster.FirstEvent.AsTime(), cluster.LastEvent.AsTime()
	muchLater := last.Add(30 * 24 * time.Hour)
	clocks := []detectors.Pass{
		{Now: first, Settled: first.Add(-detectors.Disorder)},
		{Now: last, Settled: last},
		{Now: muchLater, Settled: muchLater},
	}
	askedBefore := f.restart(observed).State
	findingsAt(askedBefore, clocks[0])
	for _, clock := range clocks[1:] {
		neverAsked := f.restart(observed).State
		if diff := difference(findingsAt(neverAsked, clock), findingsAt(askedBefore, clock)); diff != "" {
			f.t.Errorf("the findings at %s depend on earlier reports. A Tally whose Judge reads Now, Settled or Waited "+
				"must not be Timeless, and Report must change nothing (-first report, +after earlier reports):\n%s",
				clock.Now.Format(time.RFC3339), diff)
			return
		}
	}
}

// findingsAt returns what a state reports at the times that pass gives, in a fixed order.
func findingsAt(state detectors.State, pass detectors.Pass) (findings []*detectors.Finding) {
	pass.Report = func(f *detectors.Finding) { findings = append(findings, f) }
	pass.Overflowed = func(int64) {}
	pass.BlindSpot = func(_, _ string) {}
	pass.Exempt = func(string, *detectors.Target) bool { return false }
	state.Report(&pass)
	slices.SortFunc(findings, func(a, b *detectors.Finding) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Template, b.Template))
	})
	return findings
}
