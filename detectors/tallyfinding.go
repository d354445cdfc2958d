package detectors

import (
	"cmp"
	"math"
	"slices"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// maxTargets is the most loops that one finding lists.
const maxTargets = 100

// Report gives one finding for each component that is blamed for a loop.
func (s *TallyState) Report(pass *Pass) {
	for blamed, stored := range s.Table.Faults(clockOf(pass)) {
		var faults []Loop
		for _, loop := range stored {
			fault := s.publicLoop(loop, math.MaxInt64)
			fault.Component = blamed
			if pass.Exempt == nil || !pass.Exempt(blamed, fault.Target()) {
				faults = append(faults, fault)
			}
		}
		if len(faults) > 0 {
			pass.Report(s.finding(faults))
		}
	}
	pass.Overflowed(s.Table.Evicted)
}

// finding builds the finding for one component's faults, which come busiest first.
func (s *TallyState) finding(faults []Loop) *Finding {
	listed := faults[:min(len(faults), maxTargets)]
	f := &Finding{
		Component: listed[0].Component, Count: Total(listed), Targets: targetsOf(listed),
		UnlistedTargets: int64(len(faults) - len(listed)), UnlistedCount: Total(faults[len(listed):]),
	}
	var times loops.Histogram
	for _, fault := range listed {
		times.AddSeries(&fault.loop.Series)
		f.Undercounted = f.Undercounted || fault.loop.Lossy
	}
	f.Explains = s.explainedFindings(listed)
	first, last := loops.SetTimes(f, &times)
	f.Evidence = loopEvidence(listed, first, last)
	f.Reproduce = s.reproduce(listed, times.Buckets[len(times.Buckets)-1].Last)
	s.tally.Describe(f, listed)
	return f
}

// explainedFindings refers to the other detectors' findings that are effects of these loops.
func (s *TallyState) explainedFindings(listed []Loop) (refs []*auditsiftv1.FindingRef) {
	var callers []string
	for _, fault := range listed {
		callers = append(callers, fault.Caller())
		callers = append(callers, fault.loop.Notes().Callers...)
	}
	slices.Sort(callers)
	callers = slices.Compact(callers)
	for _, caller := range callers[:min(len(callers), maxTargets)] {
		for _, detector := range s.tally.Explains {
			refs = append(refs, &auditsiftv1.FindingRef{Detector: detector, Component: caller, SameObjects: true})
		}
	}
	return refs
}

// targetsOf returns the loops' targets, busiest first. Loops that differ only in
// fields that a Target does not show are merged into one target.
func targetsOf(listed []Loop) (targets []*Target) {
	type targetKey struct {
		verb, object string
		code         int32
	}
	known := map[targetKey]*Target{}
	for _, loop := range listed {
		target := loop.Target()
		key := targetKey{target.Verb, finding.Object(target), target.Code}
		if same := known[key]; same != nil {
			same.Count += target.Count
			continue
		}
		known[key] = target
		targets = append(targets, target)
	}
	slices.SortStableFunc(targets, func(a, b *Target) int { return cmp.Compare(b.Count, a.Count) })
	return targets
}

// loopEvidence quotes the first and last request of each of the busiest loops. It leaves
// out requests whose time lies outside first and last, since those times are strays.
func loopEvidence(listed []Loop, first, last int64) (evidence []*auditsiftv1.Evidence) {
	const mostLoops = 3
	var samples []loops.Sample
	for _, each := range listed[:min(len(listed), mostLoops)] {
		inTime := slices.DeleteFunc(each.loop.Samples(), func(s loops.Sample) bool { return s.Time < first || s.Time > last })
		if len(inTime) > 2 {
			inTime = slices.Delete(inTime, 1, len(inTime)-1)
		}
		samples = append(samples, inTime...)
	}
	slices.SortFunc(samples, loops.CompareSamples)
	for _, s := range samples {
		text := requestText(s.Verb, s.URI, s.User, s.Code, s.Message)
		evidence = append(evidence, &auditsiftv1.Evidence{
			Time: loops.Timestamp(s.Time), Source: s.Source, Line: s.Line, AuditId: s.AuditID, Text: text,
		})
	}
	return evidence
}
