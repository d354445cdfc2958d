package report

import (
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report/baseline"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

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
	t.addLists(s.closingLists(s.briefBlindSpots()))
	if len(s.Problems) > 0 {
		t.Paragraph("Add --details for each finding's evidence, its whole fix and a command that reproduces it.")
	}
}

func (t *Text) briefProblem(s Scan, p problem.Problem) {
	worst := p.Findings[0]
	t.startSummary(p.Problem)
	t.briefField("Owner", p.Component)
	t.briefField("Seen", s.briefExtent(p))
	if p.Scope != nil {
		t.briefField("Where", "It happens "+p.Scope.Text+".")
	}
	if p.Detector == problem.OutageDetector {
		t.briefField("Signs", worst.Actual)
	}
	if s.Baseline != nil {
		t.briefField("Status", s.baselineText(s.mostChanged(p)))
	}
	t.briefField("Fix", openingOf(worst.Fix))
}

// briefField adds wrapped prose behind a label. It adds nothing if the prose is empty.
func (t *Text) briefField(label, prose string) {
	if prose == "" {
		return
	}
	oneLine := text.SafeLine(strings.ReplaceAll(prose, "\n", " "))
	t.addLabelled(summaryGutter, label, text.Wrap(oneLine, textWidth-summaryGutter)...)
}

// briefExtent says how often and where a problem happens, as in "2,288 log lines in 49 min (log-spam)".
func (s Scan) briefExtent(p problem.Problem) string {
	const maxClusters = 3
	extent := countText(p)
	if s.isFleet() {
		extent += " in " + text.List(p.Clusters, maxClusters)
	} else if span := spanOf(p); span > 0 {
		extent += " in " + text.Duration(span)
	}
	if p.State == auditsiftv1.StateEnded {
		extent += ", stopped since"
	}
	return extent + " (" + p.Detector + ")"
}

// mostChanged returns the finding of a problem that differs most from the baseline: a new
// finding if there is one, or else a worse one, or else the first.
func (s Scan) mostChanged(p problem.Problem) *auditsiftv1.Finding {
	findings := p.Findings
	if p.Detector == problem.OutageDetector {
		findings = s.symptomsOf(p)
	}
	for _, status := range []baseline.Status{baseline.New, baseline.Worse} {
		for _, f := range findings {
			if s.Baseline.Of(f).Status == status {
				return f
			}
		}
	}
	return p.Findings[0]
}

// symptomsOf returns the findings that an outage stands in for.
func (s Scan) symptomsOf(outage problem.Problem) (symptoms []*auditsiftv1.Finding) {
	for _, f := range s.Findings {
		refersToFinding := func(ref *auditsiftv1.FindingRef) bool {
			return ref.Detector == f.Detector && ref.Component == f.Component
		}
		explains := func(cause *auditsiftv1.Finding) bool {
			return cause.Cluster == f.Cluster && slices.ContainsFunc(cause.Explains, refersToFinding)
		}
		if slices.ContainsFunc(outage.Findings, explains) {
			symptoms = append(symptoms, f)
		}
	}
	return symptoms
}

// openingOf returns the first sentence of a fix, and as many of the next sentences as fit in two lines.
func openingOf(fix string) string {
	const room = 2*(textWidth-summaryGutter) - 10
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
