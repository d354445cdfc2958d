package podlog

import (
	"slices"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// finding makes the finding for a verdict, and has the rule describe it.
func (s *ruleState) finding(verdict Verdict) *detectors.Finding {
	const maxListed, maxQuoted = 20, 3
	verdict.Faults = verdict.Faults[:min(len(verdict.Faults), maxListed)]
	busiest := verdict.Faults[0]
	f := &detectors.Finding{Component: busiest.Component, Template: busiest.Template, Unit: finding.LogLineUnit}
	var all loops.Histogram
	var filters []lineFilter
	for i, fault := range verdict.Faults {
		f.Count += fault.Count()
		f.Undercounted = f.Undercounted || fault.counted.Undercounted
		all.AddHistogram(&fault.counted.Histogram)
		filters = append(filters, s.filterFor(fault, verdict.Faults))
		if target := fault.Latest().Target(); target != nil {
			target.Count = fault.Count()
			f.Targets = append(f.Targets, target)
		}
		if i < maxQuoted {
			f.Evidence = append(f.Evidence, fault.counted.evidence()...)
		}
	}
	slices.SortStableFunc(f.Evidence, func(a, b *auditsiftv1.Evidence) int { return a.Time.AsTime().Compare(b.Time.AsTime()) })
	loops.SetTimes(f, &all)
	f.Reproduce = reproduceCommand(filters)
	f.ExplainedBy = busiest.Latest().PossibleCauses(s.rule.Detector)
	s.rule.Describe(f, verdict)
	return f
}

// evidence quotes a message's first and last line.
func (c *counter) evidence() []*auditsiftv1.Evidence {
	if c.Count == 1 {
		return []*auditsiftv1.Evidence{c.First.evidence()}
	}
	return []*auditsiftv1.Evidence{c.First.evidence(), c.Last.evidence()}
}

func (s *sample) evidence() *auditsiftv1.Evidence {
	const maxBytes = 1500
	return &auditsiftv1.Evidence{Time: loops.Timestamp(s.Time), Source: s.Source, Line: s.Line, Text: text.Clip(s.Text, maxBytes)}
}
