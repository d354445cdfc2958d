// Package report words findings and problems for people: as terminal text, as
// Markdown, and as a Document that each sink renders in its own markup.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Document is a bug report. Only its headings are ours: a renderer must treat
// every other string as untrusted text.
type Document struct {
	Title    string
	Sections []Section
}

// Section is a heading and what stands under it, in the order of the fields.
type Section struct {
	Heading string
	// Text is prose. Its line breaks are meant.
	Text string
	// Table has its header first.
	Table [][]string
	// Quote is log text, a line each.
	Quote []string
	// Command is a shell command, which must be shown exactly.
	Command string
}

// Limits keep a document short enough to read, and to fit a ticket.
type Limits struct {
	Rows, QuoteBytes, TextBytes, CommandBytes int
}

// Unabridged shows all of any finding that the built-in detectors make.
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

// Finding reports on one cluster.
func Finding(f *auditsiftv1.Finding, limits Limits) Document {
	return build(f, limits, []Section{
		{Heading: headingSeen, Text: Seen(f) + Waste(f) + caveats(f)},
		{Heading: headingWhere, Text: strings.TrimSpace("Cluster " + f.Cluster + " " + labelText(f.Labels, "(", ")"))},
	})
}

// Problem reports on a fleet. Its findings come worst first, and the first
// supplies the details.
func Problem(problem *auditsiftv1.Problem, findings []*auditsiftv1.Finding, limits Limits) Document {
	worst := findings[0]
	where := Section{Heading: headingWhere, Table: [][]string{{"Cluster", "Labels", "Count", "First seen", "Last seen", "State"}}}
	for _, f := range findings[:min(len(findings), limits.Rows)] {
		where.Table = append(where.Table, []string{f.Cluster, labelText(f.Labels, "", ""), text.Number(f.Count), moment(f.FirstSeen), moment(f.LastSeen), f.State})
	}
	if where.Text = text.Count(len(findings), "cluster") + "."; problem.Scope != nil {
		where.Text += " It happens " + text.Line(problem.Scope.Text) + "."
	}
	if len(findings) > 1 {
		where.Text += " The description, targets, evidence and command are from " + worst.Cluster + "."
	}
	if len(findings) > limits.Rows {
		where.Text += fmt.Sprintf(" The worst %d are listed.", limits.Rows)
	}
	seen := Section{Heading: headingSeen, Text: Seen(problem) + FleetWaste(problem, worst) + caveats(worst)}
	document := build(worst, limits, []Section{seen, where})
	document.Sections = append(document.Sections, Section{
		Heading: headingAbout,
		Text: fmt.Sprintf("Found by auditsift: detector %s, severity %s, component %s, problem %s. "+
			"The figures are as of filing, and later changes come as comments. auditsift problems %[4]s has the current ones.",
			problem.Detector, problem.Severity, problem.Component, problem.Id),
	})
	return clip(document, limits)
}

func build(f *auditsiftv1.Finding, limits Limits, extent []Section) Document {
	sections := slices.Concat([]Section{{Heading: headingActual, Text: f.Actual}}, extent, []Section{
		{Heading: headingExpected, Text: f.Expected},
		targets(f, limits.Rows),
		{Heading: headingEvidence, Quote: evidence(f, limits.Rows)},
		reproduce(f, limits.CommandBytes),
		fix(f, limits.TextBytes),
	})
	sections = slices.DeleteFunc(sections, func(s Section) bool {
		return strings.TrimSpace(s.Text) == "" && len(s.Table)+len(s.Quote)+len(s.Command) == 0
	})
	return clip(Document{Title: f.Title, Sections: sections}, limits)
}

// clip also spells out control characters, so that no renderer has to.
func clip(document Document, limits Limits) Document {
	const titleBytes, cellBytes = 240, 400
	document.Title = text.Clip(text.Line(document.Title), titleBytes)
	for i := range document.Sections {
		section := &document.Sections[i]
		section.Text = text.Clip(strings.Join(text.Lines(strings.TrimSpace(section.Text)), "\n"), limits.TextBytes)
		section.Command = strings.Join(text.Lines(section.Command), "\n")
		for j, line := range section.Quote {
			section.Quote[j] = text.Clip(text.Line(line), limits.QuoteBytes)
		}
		for _, row := range section.Table {
			for j, cell := range row {
				row[j] = text.Clip(text.Line(cell), min(cellBytes, limits.QuoteBytes))
			}
		}
	}
	return document
}

// Counted is a finding or a problem.
type Counted interface {
	GetCount() int64
	GetUnit() string
	GetFirstSeen() *timestamppb.Timestamp
	GetLastSeen() *timestamppb.Timestamp
}

func amount(counted Counted) string {
	return text.Count(counted.GetCount(), cmp.Or(counted.GetUnit(), "request"))
}

// Seen words how often and since when.
func Seen(counted Counted) string {
	times, first, last := amount(counted), counted.GetFirstSeen(), counted.GetLastSeen()
	if first == nil || last == nil {
		return times + "; the evidence does not say when."
	}
	if spanOf(counted) == 0 {
		return times + ", at " + moment(first) + "."
	}
	return fmt.Sprintf("%s in %s, from %s to %s.", times, text.Duration(spanOf(counted)), moment(first), moment(last))
}

// spanOf is zero if the time from first to last is unknown, or under a second.
func spanOf(counted Counted) time.Duration {
	first, last := counted.GetFirstSeen(), counted.GetLastSeen()
	if first == nil || last == nil || last.AsTime().Sub(first.AsTime()) < time.Second {
		return 0
	}
	return last.AsTime().Sub(first.AsTime())
}

// Waste words a finding's load, with a space before it, or is empty.
func Waste(f *auditsiftv1.Finding) string {
	var parts []string
	if perDay := f.Waste.GetRequestsPerDay(); perDay > 0 {
		parts = append(parts, "about "+text.Count(perDay, "request")+" a day")
	}
	if share := f.Waste.GetShare(); share > 0 {
		parts = append(parts, strconv.FormatFloat(math.Round(share*1e10)/1e8, 'f', -1, 64)+"% of the logged requests of cluster "+f.Cluster)
	}
	if parts == nil {
		return ""
	}
	return " While it lasts, that is " + strings.Join(parts, ", and ") + "."
}

// FleetWaste is [Waste] for a problem, of which a finding is the worst.
func FleetWaste(p *auditsiftv1.Problem, worst *auditsiftv1.Finding) string {
	if len(p.Clusters) < 2 || p.RequestsPerDay == 0 {
		return Waste(worst)
	}
	phrase := " Across the fleet it now costs about " + text.Count(p.RequestsPerDay, "request") + " a day."
	return phrase + strings.Replace(Waste(&auditsiftv1.Finding{Cluster: worst.Cluster, Waste: &auditsiftv1.Waste{Share: worst.Waste.GetShare()}}), "While it lasts, that is", "It is", 1)
}

// fix sets apart the indented lines that a fix can end with, such as YAML.
func fix(f *auditsiftv1.Finding, mostBytes int) Section {
	const indent = "\n  "
	phrase, code, hasCode := strings.Cut(f.Fix, "\n"+indent)
	lines := strings.Split(code, indent)
	if !hasCode || len(lines) != 1+strings.Count(code, "\n") {
		return Section{Heading: headingFix, Text: f.Fix}
	}
	return Section{Heading: headingFix, Text: phrase, Quote: strings.Split(text.Clip(strings.Join(lines, "\n"), mostBytes), "\n")}
}

func caveats(f *auditsiftv1.Finding) (text string) {
	if f.State == auditsiftv1.StateEnded {
		text += " It has stopped since."
	}
	if f.Undercounted {
		text += " A memory cap was reached, so the true count may be higher."
	}
	return text
}

func moment(stamp *timestamppb.Timestamp) string {
	if stamp == nil {
		return "-"
	}
	return text.Time(stamp.AsTime())
}

// labelText words a cluster's labels between brackets, or is empty.
func labelText(labels map[string]string, opening, closing string) string {
	if len(labels) == 0 {
		return ""
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return opening + strings.Join(pairs, ", ") + closing
}

func targets(f *auditsiftv1.Finding, most int) Section {
	section := Section{Heading: headingTargets}
	shown := f.Targets[:min(len(f.Targets), most)]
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
		section.Text += fmt.Sprintf(" The count leaves out %s on %s.", text.Count(f.UnlistedCount, "request"), text.Count(f.UnlistedTargets, "further target"))
	}
	return section
}

func evidence(f *auditsiftv1.Finding, most int) (lines []string) {
	for _, record := range f.Evidence[:min(len(f.Evidence), max(most, 12))] {
		var origin []string
		if record.Time != nil {
			origin = append(origin, record.Time.AsTime().Format("2006-01-02T15:04:05.000000Z"))
		}
		if record.Source != "" {
			origin = append(origin, fmt.Sprintf("%s:%d", text.Path(record.Source), record.Line))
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

// reproduce leaves a long command out, since a part of one is worse than none.
func reproduce(f *auditsiftv1.Finding, mostBytes int) Section {
	section := Section{Heading: headingReproduce}
	switch {
	case f.Reproduce == "":
	case len(f.Reproduce) > mostBytes:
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
