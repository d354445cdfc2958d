// Package report presents findings and problems to people. Start at [Document], a bug report
// with no markup, which each sink renders in its own. [Text] lays reports out for a terminal,
// and [Scan] writes the result of a scan as JSON, Markdown or JUnit XML.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Document is a bug report. Only its headings are auditsift's own text: a renderer must
// treat every other string as untrusted.
type Document struct {
	Title    string
	Sections []Section
}

// Section is a heading and its content. A renderer shows the fields that are set, in this order.
type Section struct {
	Heading string
	// Text is prose. A renderer must keep its line breaks.
	Text string
	// Table is rows of cells, with the header first.
	Table [][]string
	// Quote is lines to show as they are, such as log text.
	Quote []string
	// Command is a shell command, which must be shown exactly.
	Command string
}

// Limits keep a document short enough to read, and to fit a ticket. No field has a default.
type Limits struct {
	// Rows bounds the rows of a table.
	Rows int
	// QuoteBytes bounds each quoted line, and TextBytes the prose of each section.
	QuoteBytes, TextBytes int
	// CommandBytes bounds the reproduce command. A longer command is left out.
	CommandBytes int
}

// Unabridged is wide enough to show the whole of any finding that a built-in detector makes.
var Unabridged = Limits{Rows: 100, QuoteBytes: 2000, TextBytes: 8000, CommandBytes: 1 << 20}

// The headings of a bug report.
const (
	headingActual    = "What happens"
	headingSeen      = "How often"
	headingWhere     = "Where"
	headingExpected  = "Expected"
	headingTargets   = "Targets"
	headingEvidence  = "Evidence"
	headingReproduce = "Reproduce"
	headingFix       = "Fix"
	headingAbout     = "About this report"
)

// Finding returns the report on a finding in one cluster.
func Finding(f *auditsiftv1.Finding, limits Limits) Document {
	where := "Cluster " + f.Cluster
	if len(f.Labels) > 0 {
		where += " (" + labelText(f.Labels) + ")"
	}
	return assemble(f, limits, []Section{
		{Heading: headingSeen, Text: Seen(f) + wasteText(f) + caveats(f)},
		{Heading: headingWhere, Text: where},
	})
}

// Problem returns the report on a problem across a fleet. The findings must come worst
// first, and there must be at least one. The worst finding supplies the details.
func Problem(problem *auditsiftv1.Problem, findings []*auditsiftv1.Finding, limits Limits) Document {
	worst := findings[0]
	document := assemble(worst, limits, []Section{
		{Heading: headingSeen, Text: Seen(problem) + FleetWaste(problem, worst) + caveats(worst)},
		clustersSection(problem, findings, limits.Rows),
	})
	document.Sections = append(document.Sections, Section{
		Heading: headingAbout,
		Text: fmt.Sprintf("Found by auditsift: detector %s, severity %s, component %s, problem %s. "+
			"The figures are as of filing, and later changes come as comments. auditsift problems %[4]s has the current ones.",
			problem.Detector, problem.Severity, problem.Component, problem.Id),
	})
	return clip(document, limits)
}

func clustersSection(problem *auditsiftv1.Problem, findings []*auditsiftv1.Finding, maxRows int) Section {
	section := Section{
		Heading: headingWhere,
		Text:    text.Count(len(findings), "cluster") + ".",
		Table:   [][]string{{"Cluster", "Labels", "Count", "First seen", "Last seen", "State"}},
	}
	for _, f := range findings[:min(len(findings), maxRows)] {
		row := []string{f.Cluster, labelText(f.Labels), text.Number(f.Count), timeText(f.FirstSeen), timeText(f.LastSeen), f.State}
		section.Table = append(section.Table, row)
	}
	if problem.Scope != nil {
		section.Text += " It happens " + text.SafeLine(problem.Scope.Text) + "."
	}
	if len(findings) > 1 {
		section.Text += " The description, targets, evidence and command are from " + findings[0].Cluster + "."
	}
	if len(findings) > maxRows {
		section.Text += fmt.Sprintf(" The worst %d are listed.", maxRows)
	}
	return section
}

// assemble puts a finding's sections around extent, which says how often and where the
// finding happens. It leaves out sections that are empty.
func assemble(f *auditsiftv1.Finding, limits Limits, extent []Section) Document {
	sections := slices.Concat([]Section{{Heading: headingActual, Text: f.Actual}}, extent, []Section{
		{Heading: headingExpected, Text: f.Expected},
		targetsSection(f, limits.Rows),
		{Heading: headingEvidence, Quote: evidenceLines(f, limits.Rows)},
		reproduceSection(f, limits.CommandBytes),
		fixSection(f, limits.TextBytes),
	})
	sections = slices.DeleteFunc(sections, func(s Section) bool {
		return strings.TrimSpace(s.Text) == "" && len(s.Table)+len(s.Quote)+len(s.Command) == 0
	})
	return clip(Document{Title: f.Title, Sections: sections}, limits)
}

// clip shortens a document's texts to the limits. It also spells out control characters,
// so that no renderer has to.
func clip(document Document, limits Limits) Document {
	const titleBytes, cellBytes = 240, 400
	document.Title = text.Clip(text.SafeLine(document.Title), titleBytes)
	for i := range document.Sections {
		section := &document.Sections[i]
		section.Text = text.Clip(strings.Join(text.SafeLines(strings.TrimSpace(section.Text)), "\n"), limits.TextBytes)
		section.Command = strings.Join(text.SafeLines(section.Command), "\n")
		for j, line := range section.Quote {
			section.Quote[j] = text.Clip(text.SafeLine(line), limits.QuoteBytes)
		}
		for _, row := range section.Table {
			for j, cell := range row {
				row[j] = text.Clip(text.SafeLine(cell), min(cellBytes, limits.QuoteBytes))
			}
		}
	}
	return document
}

// fixSection shows a finding's fix. If the fix ends with an empty line and then indented
// lines, such as YAML, those lines become the section's quote.
func fixSection(f *auditsiftv1.Finding, maxBytes int) Section {
	const indent = "\n  "
	prose, code, hasCode := strings.Cut(f.Fix, "\n"+indent)
	lines := strings.Split(code, indent)
	if !hasCode || len(lines) != 1+strings.Count(code, "\n") {
		return Section{Heading: headingFix, Text: f.Fix}
	}
	return Section{Heading: headingFix, Text: prose, Quote: strings.Split(text.Clip(strings.Join(lines, "\n"), maxBytes), "\n")}
}

func targetsSection(f *auditsiftv1.Finding, maxRows int) Section {
	section := Section{Heading: headingTargets}
	shown := f.Targets[:min(len(f.Targets), maxRows)]
	if len(shown) > 0 {
		section.Table = [][]string{{"Count", "Verb", "Code", "Object"}}
	}
	for _, target := range shown {
		code := "-"
		if target.Code != 0 {
			code = strconv.Itoa(int(target.Code))
		}
		section.Table = append(section.Table, []string{text.Number(target.Count), cmp.Or(target.Verb, "-"), code, finding.Object(target)})
	}
	if len(shown) < len(f.Targets) {
		section.Text = fmt.Sprintf("The busiest %d of %d.", len(shown), len(f.Targets))
	}
	if f.UnlistedTargets > 0 {
		section.Text += fmt.Sprintf(" The count leaves out %s on %s.",
			text.Count(f.UnlistedCount, "request"), text.Count(f.UnlistedTargets, "further target"))
	}
	return section
}

func evidenceLines(f *auditsiftv1.Finding, maxRows int) (lines []string) {
	// However few rows a table may have, this many records are shown.
	const alwaysShown = 12
	for _, record := range f.Evidence[:min(len(f.Evidence), max(maxRows, alwaysShown))] {
		var origin []string
		if record.Time != nil {
			origin = append(origin, record.Time.AsTime().Format("2006-01-02T15:04:05.000000Z"))
		}
		if record.Source != "" {
			origin = append(origin, fmt.Sprintf("%s:%d", text.ShortPath(record.Source), record.Line))
		}
		if record.AuditId != "" {
			origin = append(origin, "auditID="+record.AuditId)
		}
		if len(origin) > 0 {
			lines = append(lines, strings.Join(origin, "  "))
		}
		lines = append(lines, "  "+record.Text)
	}
	return lines
}

// reproduceSection leaves a long command out, since part of a command is worse than none.
func reproduceSection(f *auditsiftv1.Finding, maxBytes int) Section {
	section := Section{Heading: headingReproduce}
	switch {
	case f.Reproduce == "":
	case len(f.Reproduce) > maxBytes:
		section.Text = "The command is too long to show here. It is the reproduce field of finding " + f.Id + " in the JSON output."
	default:
		log := "log"
		if f.Unit == finding.LogLineUnit {
			log = "logs of the component's pods"
		}
		section.Text = fmt.Sprintf("With the uncompressed %s on standard input, this prints %s:", log, text.Count(f.Count, "line"))
		section.Command = f.Reproduce
	}
	return section
}
