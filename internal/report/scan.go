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

// Scan is the result of judging a recording.
type Scan struct {
	// Findings are worst first.
	Findings []*auditsiftv1.Finding
	// Problems are the findings grouped as the tracker would group them.
	Problems   []problem.Problem
	Input      *auditsiftv1.Input
	BlindSpots []*auditsiftv1.BlindSpot
	Clusters   []*auditsiftv1.Cluster
	// Notes say what input was skipped, and where.
	Notes []string
	// Exempted is what exemptions kept out of the findings.
	Exempted []Exempted
	// Baseline is nil unless the findings were compared with an earlier scan's.
	Baseline *baseline.Comparison
}

// Exempted is what exemptions took from one finding.
type Exempted struct {
	Detector  string `json:"detector"`
	Component string `json:"component"`
	Cluster   string `json:"cluster"`
	Count     int64  `json:"count"`
	Unit      string `json:"unit,omitempty"`
	// Whole is set if the exemptions removed the whole finding.
	Whole   bool     `json:"whole"`
	Reasons []string `json:"reasons,omitempty"`
}

// InputText says how much input was read, as in "120 audit events (60 requests) and 9 log lines".
func InputText(input *auditsiftv1.Input) string {
	var parts []string
	if input.GetEvents() > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", text.Count(input.Events, "audit event"), text.Count(input.Requests, "request")))
	}
	if lines := input.GetLogLines() - input.GetObjects(); lines > 0 || input.GetEvents()+input.GetObjects() == 0 {
		parts = append(parts, text.Count(lines, "log line"))
	}
	if input.GetObjects() > 0 {
		parts = append(parts, text.Count(input.Objects, "object"))
	}
	return text.List(parts, len(parts))
}

func (s Scan) headline() string {
	found := "No findings"
	if len(s.Findings) > 0 {
		found = text.Count(len(s.Findings), "finding")
	}
	from := ""
	if s.isFleet() {
		from = " from " + text.Count(len(s.Clusters), "cluster")
	}
	return found + " in " + InputText(s.Input) + from + "." + s.gateSummary()
}

// A list is a heading and the remarks under it.
type list struct {
	heading string
	items   []string
}

const headingInput = "Input"

// openingLists returns the lists that come before the findings, and say what the findings have in common.
func (s Scan) openingLists() []list {
	return dropEmpty([]list{{"Outages", s.outages()}, {"Where problems happen", s.scopes()}})
}

// closingLists returns the lists that follow the findings.
func (s Scan) closingLists(blindSpots []string) []list {
	return dropEmpty([]list{
		{"Gone since the baseline", s.gone()},
		{"Exempted", s.exempted()},
		{"Blind spots", blindSpots},
		{headingInput, s.Notes},
	})
}

func dropEmpty(all []list) []list {
	return slices.DeleteFunc(all, func(l list) bool { return len(l.items) == 0 })
}

func (s Scan) outages() (items []string) {
	for _, p := range s.Problems {
		if p.Detector != problem.OutageDetector {
			continue
		}
		for _, f := range p.Findings {
			item := text.Count(len(f.Explains), "finding")
			if s.isFleet() {
				item += " in " + f.Cluster
			}
			items = append(items, item+" look like one outage. "+strings.ReplaceAll(f.Actual, "\n", " "))
		}
	}
	return items
}

func (s Scan) scopes() (items []string) {
	for _, p := range s.Problems {
		if p.Scope != nil {
			items = append(items, fmt.Sprintf("%s in %s: %s.", p.Detector, p.Component, p.Scope.Text))
		}
	}
	return items
}

func (s Scan) isFleet() bool { return len(s.Clusters) > 1 }

// tables returns a table of the clusters, if there are several, and a table of the findings, if there are any.
func (s Scan) tables() (tables [][][]string) {
	findings := [][]string{{"Severity", "Count", "Detector", "Component"}}
	for _, f := range s.Findings {
		findings = append(findings, []string{f.Severity, text.Number(f.Count), f.Detector, f.Component})
	}
	addColumn := func(header string, cell func(*auditsiftv1.Finding) string) {
		findings[0] = append(findings[0], header)
		for i, f := range s.Findings {
			findings[i+1] = append(findings[i+1], cell(f))
		}
	}
	if s.isFleet() {
		addColumn("Cluster", (*auditsiftv1.Finding).GetCluster)
		clusters := [][]string{{"Cluster", "Requests", "Log lines", "Labels"}}
		for _, c := range s.Clusters {
			clusters = append(clusters, []string{c.Name, text.Number(c.Input.Requests), text.Number(c.Input.LogLines), labelText(c.Labels)})
		}
		tables = append(tables, clusters)
	}
	if s.Baseline != nil {
		addColumn("Baseline", func(f *auditsiftv1.Finding) string { return string(s.Baseline.Of(f).Status) })
	}
	if len(s.Findings) > 0 {
		tables = append(tables, findings)
	}
	return tables
}
