package detectors

import (
	"cmp"
	"math"
	"slices"

	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const maxTargets = 100

func (l *TallyState) Report(pass *Pass) {
	for blamed, members := range l.Table.Faults(clockOf(pass)) {
		var faults []Loop
		for _, loop := range members {
			fault := l.view(loop, math.MaxInt64)
			if fault.Component = blamed; pass.Exempt == nil || !pass.Exempt(blamed, fault.Target()) {
				faults = append(faults, fault)
			}
		}
		if len(faults) > 0 {
			pass.Report(l.finding(faults))
		}
	}
	pass.Overflowed(l.Table.Evicted)
}

func (l *TallyState) finding(faults []Loop) *Finding {
	listed := faults[:min(len(faults), maxTargets)]
	f := &Finding{
		Component: listed[0].Component, Count: Total(listed), Targets: targetsOf(listed),
		UnlistedTargets: int64(len(faults) - len(listed)), UnlistedCount: Total(faults[len(listed):]),
	}
	var all loops.Histogram
	var callers []string
	for _, fault := range listed {
		all.AddSeries(&fault.loop.Series)
		f.Undercounted = f.Undercounted || fault.loop.Lossy
		callers = append(append(callers, fault.Caller()), fault.loop.Notes().Callers...)
	}
	callers = slices.Compact(slices.Sorted(slices.Values(callers)))
	for _, caller := range callers[:min(len(callers), maxTargets)] {
		for _, detector := range l.spec.Explains {
			f.Explains = append(f.Explains, &auditsiftv1.FindingRef{Detector: detector, Component: caller, SameObjects: true})
		}
	}
	first, last := loops.SetTimes(f, &all)
	f.Evidence = loopEvidence(listed, first, last)
	f.Reproduce = l.reproduce(listed, all.Buckets[len(all.Buckets)-1].Last)
	l.spec.Describe(f, listed)
	return f
}

// targetsOf merges loops that differ only in what a Target does not show.
func targetsOf(listed []Loop) (targets []*Target) {
	type look struct {
		verb, object string
		code         int32
	}
	known := map[look]*Target{}
	for _, loop := range listed {
		target := loop.Target()
		own := look{target.Verb, finding.Object(target), target.Code}
		if same := known[own]; same != nil {
			same.Count += target.Count
			continue
		}
		known[own], targets = target, append(targets, target)
	}
	slices.SortStableFunc(targets, func(a, b *Target) int { return cmp.Compare(b.Count, a.Count) })
	return targets
}

// loopEvidence shows the first and last request of the busiest loops.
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
		evidence = append(evidence, &auditsiftv1.Evidence{Time: loops.Timestamp(s.Time), Source: s.Source, Line: s.Line, AuditId: s.AuditID, Text: text})
	}
	return evidence
}
