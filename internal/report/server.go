package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Findings adds a row for each of a fleet's findings. It also says how much input the server
// has judged, so that an empty list is not taken for health when nothing has arrived.
func (t *Text) Findings(findings []*auditsiftv1.Finding, clusters []*auditsiftv1.Cluster) {
	if len(clusters)+len(findings) == 0 {
		t.Paragraph("No findings, as no cluster has sent any events yet. Send some with auditsift ship.")
		return
	}
	rows := [][]string{{"Severity", "Count", "Detector", "Component", "Cluster", "State", "ID"}}
	for _, f := range findings {
		rows = append(rows, []string{f.Severity, text.Number(f.Count), f.Detector, f.Component, f.Cluster, f.State, f.Id})
	}
	if len(findings) > 0 {
		t.Table(rows)
	}
	input := new(auditsiftv1.Input)
	withBlindSpots := 0
	for _, cluster := range clusters {
		wire.AddInput(input, cluster.Input)
		if len(cluster.BlindSpots) > 0 {
			withBlindSpots++
		}
	}
	summary := fmt.Sprintf("%s. The server has judged %s from %s.",
		text.Count(len(findings), "finding"), InputText(input), text.Count(len(clusters), "cluster"))
	if withBlindSpots > 0 {
		summary += " GET /v1/clusters names blind spots in " + text.Count(withBlindSpots, "cluster") + "."
	}
	t.Paragraph(summary)
}

// Problems adds a few lines for each problem that a server tracks.
func (t *Text) Problems(problems []*auditsiftv1.Problem) {
	const maxClusters = 3
	if len(problems) == 0 {
		t.Paragraph("No problems.")
	}
	for _, p := range problems {
		lines := []string{
			text.SafeLine(p.Detector + " in " + p.Component),
			text.SafeLine(fmt.Sprintf("%s in %s; %s; id %s", countText(p), text.List(p.Clusters, maxClusters), p.State, p.Id)),
		}
		if p.Scope != nil {
			lines = append(lines, text.SafeLine(p.Scope.Text))
		}
		lines = append(lines, deliveryLines(p)...)
		t.startSummary(p)
		t.addLabelled(summaryGutter, "", lines...)
	}
}

// Problem adds one problem in the words of its ticket, and where it was filed. The findings must come worst first.
func (t *Text) Problem(problem *auditsiftv1.Problem, findings []*auditsiftv1.Finding) {
	document := Problem(problem, findings, terminalLimits)
	document.Sections = slices.DeleteFunc(document.Sections, func(s Section) bool { return s.Heading == headingAbout })
	document.Sections = append(document.Sections, Section{Heading: "Filed", Quote: deliveryLines(problem)})
	t.addDocument(document, problem.Severity, problem.Detector, problem.Component)
}

func deliveryLines(problem *auditsiftv1.Problem) (lines []string) {
	for _, d := range problem.Deliveries {
		line := strings.TrimSpace(d.Sink + ": " + d.State + " " + cmp.Or(d.Url, d.Key))
		if d.TicketState != "" {
			line += " (" + d.TicketState + ")"
		}
		if d.Error != "" {
			line += strings.TrimRight("; "+strings.TrimSuffix(d.Error, ".")+". "+d.Remedy, " ")
		}
		lines = append(lines, text.SafeLine(line))
	}
	if mute := problem.Mute; mute != nil {
		lines = append(lines, text.SafeLine("muted until "+timeText(mute.Expires)+": "+mute.Reason))
	}
	return lines
}
