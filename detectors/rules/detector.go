package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/text"
)

// stateVersion must go up with any change to what a state stores, including the part that its Tally stores.
const stateVersion = 1

func (r *Rule) newDetector(spec ruleSpec) *detectors.Detector {
	return &detectors.Detector{
		Name:     spec.Name,
		Doc:      r.doc(spec),
		Severity: spec.Severity,
		Need:     detectors.NeedAuditLog(),
		Thresholds: []detectors.Threshold{
			detectors.CountThreshold(countThreshold, spec.Count, "matching requests that make a finding"),
			detectors.DurationThreshold(windowThreshold, spec.Window, "the time that they fall within"),
		},
		StateVersion: stateVersion,
		Definition:   r.definition(spec),
		NewState:     r.newState,
	}
}

// definition hashes the parts of a rule that decide what it counts. Rewording a
// rule leaves the hash alone, and so keeps the rule's stored state.
func (r *Rule) definition(spec ruleSpec) string {
	counted := fmt.Appendf(nil, "%q %q %d %s", r.match, r.groupBy, spec.Count, spec.Window)
	return fmt.Sprintf("%.8x", sha256.Sum256(counted))
}

// doc returns the text that `auditsift explain` prints for the rule.
func (r *Rule) doc(spec ruleSpec) string {
	summary := text.SafeLine(oneLine(cmp.Or(spec.Summary, spec.Title)))
	rule := "One component makes count requests within window, of which this holds:\n" + indent(spec.Match)
	if len(spec.GroupBy) > 0 {
		rule += "\nThey are counted apart for each value of:\n" + indent(strings.Join(spec.GroupBy, "\n"))
	}
	return fmt.Sprintf("%s\n\nRule\n%s\n\nRemedy\n%s\n\nSource\n%s\n", summary, indent(rule), indent(spec.Fix), indent(r.place.String()))
}

func indent(paragraph string) string {
	return "  " + strings.Join(text.SafeLines(strings.TrimSpace(paragraph)), "\n  ")
}

// oneLine replaces each run of white space, line breaks included, with one space.
func oneLine(paragraph string) string { return strings.Join(strings.Fields(paragraph), " ") }
