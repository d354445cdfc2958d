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

// Findings adds a row for each of a fleet's findings, and says what they are out
// of, so that an empty list is not taken for health when nothing has arrived.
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
	input, blind := new(auditsiftv1.Input), 0
	for _, cluster := range clusters {
		wire.AddInput(input, cluster.Input)
		blind += min(1, len(cluster.BlindSpots))
	}
	summary := fmt.Sprintf("%s. The server has judged %s from %s.", text.Count(len(findings), "finding"), Read(input), text.Count(len(clusters), "cluster"))
	if blind > 0 {
		summary += " GET /v1/clusters names blind spots in " + text.Count(blind, "cluster") + "."
	}
	t.Paragraph(summary)
}

// Problems adds a few lines for each problem.
func (t *Text) Problems(problems []*auditsiftv1.Problem) {
	if len(problems) == 0 {
		t.Paragraph("No problems.")
	}
	const gutter = "          "
	for _, p := range problems {
		severity := fmt.Sprintf("%-*s", len(gutter), strings.ToUpper(text.Line(p.Severity)))
		t.gap()
		t.add(
			t.styled(severityStyles[p.Severity], severity)+t.styled(bold, text.Line(p.Title)),
			gutter+text.Line(p.Detector+" in "+p.Component),
			gutter+text.Line(fmt.Sprintf("%s in %s; %s; id %s", amount(p), text.List(p.Clusters, 3), p.State, p.Id)),
		)
		if p.Scope != nil {
			t.add(gutter + text.Line(p.Scope.Text))
		}
		for _, line := range deliveries(p) {
			t.add(gutter + line)
		}
	}
}

// Problem adds one problem as its ticket words it. Its findings come worst first.
func (t *Text) Problem(problem *auditsiftv1.Problem, findings []*auditsiftv1.Finding) {
	document := Problem(problem, findings, terminalLimits)
	document.Sections = slices.DeleteFunc(document.Sections, func(s Section) bool { return s.Heading == headingAbout })
	document.Sections = append(document.Sections, Section{Heading: "Filed", Quote: deliveries(problem)})
	t.document(document, problem.Severity, problem.Detector, problem.Component)
}

func deliveries(problem *auditsiftv1.Problem) (lines []string) {
	for _, d := range problem.Deliveries {
		line := strings.TrimSpace(d.Sink + ": " + d.State + " " + cmp.Or(d.Url, d.Key))
		if d.TicketState != "" {
			line += " (" + d.TicketState + ")"
		}
		if d.Error != "" {
			line += strings.TrimRight("; "+strings.TrimSuffix(d.Error, ".")+". "+d.Remedy, " ")
		}
		lines = append(lines, text.Line(line))
	}
	if mute := problem.Mute; mute != nil {
		lines = append(lines, text.Line("muted until "+moment(mute.Expires)+": "+mute.Reason))
	}
	return lines
}
