package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/report/baseline"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Fails reports whether the scan should fail a CI job: whether any finding is at least this
// severe and, if there is a baseline, is new or worse.
func (s Scan) Fails(severity string) bool {
	return slices.ContainsFunc(s.Findings, func(f *auditsiftv1.Finding) bool { return s.fails(f, severity) })
}

func (s Scan) fails(f *auditsiftv1.Finding, severity string) bool {
	return finding.SeverityRank(f.Severity) >= finding.SeverityRank(severity) && (s.Baseline == nil || s.Baseline.Of(f).Status != baseline.Known)
}

// gateSummary returns the sentences on the baseline and on exemptions that end the headline.
func (s Scan) gateSummary() (sentences string) {
	if c := s.Baseline; c != nil {
		sentences = fmt.Sprintf(" Against the baseline: %d new, %d worse, %d known, %d gone.", c.New, c.Worse, c.Known, len(c.Gone))
	}
	if len(s.Exempted) > 0 {
		sentences += " Exemptions apply to " + text.Count(len(s.Exempted), "finding") + "."
	}
	return sentences
}

// document returns a finding's report. If there is a baseline, the comparison with it comes first.
func (s Scan) document(f *auditsiftv1.Finding, limits Limits) Document {
	document := Finding(f, limits)
	if s.Baseline != nil {
		document.Sections = slices.Insert(document.Sections, 0, Section{Heading: "Baseline", Text: s.baselineText(f)})
	}
	return document
}

func (s Scan) baselineText(f *auditsiftv1.Finding) string {
	switch verdict := s.Baseline.Of(f); verdict.Status {
	case baseline.New:
		return "New: the baseline does not have it."
	case baseline.Worse:
		return "Worse: " + text.SafeLine(strings.Join(verdict.Reasons, "; ")) + "."
	default:
		return "Known: the baseline has it, and it is not markedly worse."
	}
}

// detectors returns the names of the detectors that ran.
func (s Scan) detectors() []string {
	if len(s.Clusters) == 0 {
		return nil
	}
	return s.Clusters[0].Detectors
}

func (s Scan) gone() (items []string) {
	if s.Baseline == nil {
		return nil
	}
	for _, gone := range s.Baseline.Gone {
		item := fmt.Sprintf("%s in %s (%s)", gone.Detector, gone.Component, gone.Severity)
		if gone.Doubt != "" {
			item += ", but " + gone.Doubt
		}
		items = append(items, item+".")
	}
	return items
}

// CompareWith compares the scan with a baseline and sets s.Baseline. Where a problem may be
// gone for another reason than a fix, it records that reason.
func (s *Scan) CompareWith(earlier *baseline.Baseline) {
	s.Baseline = earlier.Compare(s.Findings)
	for i := range s.Baseline.Gone {
		gone := &s.Baseline.Gone[i]
		switch {
		case !slices.Contains(s.detectors(), gone.Detector):
			gone.Doubt = "its detector did not run"
		case slices.ContainsFunc(s.Exempted, func(e Exempted) bool { return e.Detector == gone.Detector && e.Component == gone.Component }):
			gone.Doubt = "only because it is exempt"
		case slices.ContainsFunc(s.BlindSpots, func(spot *auditsiftv1.BlindSpot) bool { return spot.Detector == gone.Detector }):
			gone.Doubt = "its detector has a blind spot"
		}
	}
}

func (s Scan) exempted() (items []string) {
	for _, e := range s.Exempted {
		item := e.Detector + " in " + e.Component
		amount := text.Count(e.Count, cmp.Or(e.Unit, "request"))
		if s.isFleet() {
			item += " (" + e.Cluster + ")"
		}
		if e.Whole {
			item += ": the whole finding, of " + amount + "."
		} else {
			item += ": " + amount + " of the finding."
		}
		if len(e.Reasons) > 0 {
			item += " Reason: " + strings.Join(e.Reasons, "; ")
		}
		items = append(items, item)
	}
	return items
}
