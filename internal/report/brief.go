package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report/baseline"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// briefGutter is the width that a brief's severities and labels stand in.
const briefGutter = 10

// Brief adds a few lines for each problem, worst first, and what the scan could not see.
func (t *Text) Brief(s Scan) {
	headline := s.headline()
	if len(s.Problems) < len(s.Findings) {
		headline = text.Count(len(s.Problems), "problem") + ", from " + headline
	}
	t.add(t.styled(bold, headline))
	for _, p := range s.Problems {
		t.briefProblem(s, p)
	}
	t.lists(s.lists(s.briefBlindSpots()))
	if len(s.Problems) > 0 {
		t.Paragraph("Add --details for each finding's evidence, its whole fix and a command that reproduces it.")
	}
}

func (t *Text) briefProblem(s Scan, p problem.Problem) {
	worst := p.Findings[0]
	severity := fmt.Sprintf("%-*s", briefGutter, strings.ToUpper(text.Line(p.Severity)))
	t.gap()
	t.add(t.styled(severityStyles[p.Severity], severity) + t.styled(bold, text.Line(p.Title)))
	t.labelled("Owner", p.Component)
	t.labelled("Seen", s.briefExtent(p))
	if p.Scope != nil {
		t.labelled("Where", "It happens "+p.Scope.Text+".")
	}
	if p.Detector == problem.OutageDetector {
		t.labelled("Signs", worst.Actual)
	}
	if s.Baseline != nil {
		t.labelled("Status", s.standing(s.leastKnown(p)))
	}
	t.labelled("Fix", openingOf(worst.Fix))
}

// labelled adds wrapped text behind a label, and nothing if there is no text.
func (t *Text) labelled(label, phrase string) {
	if phrase == "" {
		return
	}
	gutter := t.styled(dim, fmt.Sprintf("  %-*s", briefGutter-2, label))
	for _, line := range text.Wrap(text.Line(strings.ReplaceAll(phrase, "\n", " ")), textWidth-briefGutter) {
		t.add(gutter + line)
		gutter = strings.Repeat(" ", briefGutter)
	}
}

// briefExtent words how often and where: "2,288 log lines in 49 min, by log-spam".
func (s Scan) briefExtent(p problem.Problem) string {
	const mostClusters = 3
	phrase := amount(p)
	if s.isFleet() {
		phrase += " in " + text.List(p.Clusters, mostClusters)
	} else if span := spanOf(p); span > 0 {
		phrase += " in " + text.Duration(span)
	}
	if p.State == auditsiftv1.StateEnded {
		phrase += ", stopped since"
	}
	return phrase + " (" + p.Detector + ")"
}

// leastKnown returns the finding of a problem that the baseline accounts for least.
func (s Scan) leastKnown(p problem.Problem) *auditsiftv1.Finding {
	findings := p.Findings
	if p.Detector == problem.OutageDetector {
		findings = s.signsOf(p)
	}
	for _, status := range []baseline.Status{baseline.New, baseline.Worse} {
		if index := slices.IndexFunc(findings, func(f *auditsiftv1.Finding) bool { return s.Baseline.Of(f).Status == status }); index >= 0 {
			return findings[index]
		}
	}
	return p.Findings[0]
}

// signsOf returns the findings that an outage stands in for.
func (s Scan) signsOf(outage problem.Problem) (signs []*auditsiftv1.Finding) {
	for _, f := range s.Findings {
		names := func(ref *auditsiftv1.FindingRef) bool {
			return ref.Detector == f.Detector && ref.Component == f.Component
		}
		explains := func(cause *auditsiftv1.Finding) bool {
			return cause.Cluster == f.Cluster && slices.ContainsFunc(cause.Explains, names)
		}
		if slices.ContainsFunc(outage.Findings, explains) {
			signs = append(signs, f)
		}
	}
	return signs
}

// openingOf returns the first sentence of a fix, and those after it that fit two lines.
func openingOf(fix string) string {
	const room = 2*(textWidth-briefGutter) - 10
	paragraph, _, _ := strings.Cut(fix, "\n")
	opening := ""
	for sentence := range strings.SplitAfterSeq(paragraph, ". ") {
		introducesCode := strings.HasSuffix(sentence, ":")
		if opening != "" && (introducesCode || len(opening)+len(sentence) > room) {
			break
		}
		opening += sentence
	}
	return strings.TrimSpace(opening)
}
