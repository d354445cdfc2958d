package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/text"
)

// stateVersion must go up with any change to what a state stores, a Tally's part included.
const stateVersion = 1

func (r *Rule) detector(s spec) *detectors.Detector {
	return &detectors.Detector{
		Name: s.Name, Doc: r.doc(s), Severity: s.Severity, Need: detectors.NeedAuditLog(),
		Thresholds: []detectors.Threshold{
			detectors.CountThreshold(countThreshold, s.Count, "matching requests that make a finding"),
			detectors.DurationThreshold(windowThreshold, s.Window, "the time that they fall within"),
		},
		StateVersion: stateVersion,
		Definition:   fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %d %s", r.match, r.groupBy, s.Count, s.Window))),
		NewState:     r.newState,
	}
}

func (r *Rule) doc(s spec) string {
	indented := func(phrase string) string { return "  " + strings.Join(text.Lines(strings.TrimSpace(phrase)), "\n  ") }
	rule := "One component makes count requests within window, of which this holds:\n" + indented(s.Match)
	if len(s.GroupBy) > 0 {
		rule += "\nThey are counted apart for each value of:\n" + indented(strings.Join(s.GroupBy, "\n"))
	}
	return fmt.Sprintf("%s\n\nRule\n%s\n\nRemedy\n%s\n\nSource\n%s\n",
		text.Line(oneLine(cmp.Or(s.Summary, s.Title))), indented(rule), indented(s.Fix), indented(r.place.String()))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
