package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	textWidth = 100
	// sectionGutter is the width of the column for section headings, to the left of their text.
	sectionGutter = 16
	// summaryGutter is the width of the column for the severity and the labels in a problem's summary.
	summaryGutter = 10
)

// ANSI styles.
const (
	bold = "1"
	dim  = "2"
)

var severityStyles = map[string]string{
	auditsiftv1.SeverityCritical: "1;31",
	auditsiftv1.SeverityWarning:  "1;33",
	auditsiftv1.SeverityInfo:     "1;36",
}

// terminalLimits keep a finding short in a terminal. The JSON and Markdown outputs have the rest.
var terminalLimits = Limits{Rows: 10, QuoteBytes: 1000, TextBytes: Unabridged.TextBytes, CommandBytes: Unabridged.CommandBytes}

// Text builds output for a terminal, or to be pasted into a bug. Its methods add lines, and
// [Text.Flush] writes them. The zero value is ready to use, and has no colour.
type Text struct {
	// Colour turns ANSI styles on.
	Colour bool
	lines  []string
}

// Flush writes what has been added.
func (t *Text) Flush(out io.Writer) error {
	_, err := io.WriteString(out, t.joined()+"\n")
	t.lines = nil
	return err
}

func (t *Text) joined() string { return strings.Join(t.lines, "\n") }

func (t *Text) styled(style, text string) string {
	if !t.Colour || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (t *Text) add(lines ...string) { t.lines = append(t.lines, lines...) }

// Paragraph adds prose, after an empty line if anything came before.
func (t *Text) Paragraph(prose string) {
	t.blankLine()
	t.add(text.Wrap(prose, textWidth)...)
}

// blankLine adds an empty line, unless nothing has been added yet.
func (t *Text) blankLine() {
	if len(t.lines) > 0 {
		t.add("")
	}
}

// addLabelled adds lines that are indented by gutter columns, with a label to the left of the first.
func (t *Text) addLabelled(gutter int, label string, lines ...string) {
	margin := strings.Repeat(" ", gutter)
	for i, line := range lines {
		if i == 0 && label != "" {
			t.add(t.styled(dim, fmt.Sprintf("  %-*s", gutter-2, label)) + line)
		} else {
			t.add(margin + line)
		}
	}
}

// startSummary starts the few lines on one problem with its severity and its title.
func (t *Text) startSummary(p *auditsiftv1.Problem) {
	severity := fmt.Sprintf("%-*s", summaryGutter, strings.ToUpper(text.SafeLine(p.Severity)))
	t.blankLine()
	t.add(t.styled(severityStyles[p.Severity], severity) + t.styled(bold, text.SafeLine(p.Title)))
}

// Table adds aligned rows. A row that starts with a severity is coloured by it.
func (t *Text) Table(rows [][]string) {
	t.blankLine()
	rows = slices.Clone(rows)
	rows[0] = strings.Split(strings.ToUpper(strings.Join(rows[0], "\t")), "\t")
	for i, line := range Align(rows) {
		first := rows[i][0]
		if i == 0 {
			line = t.styled(dim, line)
		} else if style, ok := severityStyles[first]; ok {
			line = t.styled(style, first) + line[len(first):]
		}
		t.add(line)
	}
}

// Scan adds a summary, each finding in full, and what the scan could not see.
func (t *Text) Scan(s Scan) {
	t.add(t.styled(bold, s.headline()))
	for _, table := range s.tables() {
		t.Table(table)
	}
	t.addLists(s.openingLists())
	for _, f := range s.Findings {
		t.addDocument(s.document(f, terminalLimits), f.Severity, f.Detector, f.Component)
	}
	t.addLists(s.closingLists(s.blindSpots()))
}

func (t *Text) addLists(lists []list) {
	for _, list := range lists {
		t.blankLine()
		t.add(t.styled(bold, list.heading))
		for _, item := range list.items {
			lines := []string{text.SafeLine(item)}
			// A note on the input is not wrapped, so that the paths in it can be copied.
			if list.heading != headingInput {
				lines = text.Wrap(lines[0], textWidth-4)
			}
			t.add("  - " + strings.Join(lines, "\n    "))
		}
	}
}

// Finding adds one finding in full.
func (t *Text) Finding(f *auditsiftv1.Finding) {
	t.addDocument(Finding(f, terminalLimits), f.Severity, f.Detector, f.Component)
}

func (t *Text) addDocument(document Document, severity, detector, component string) {
	t.blankLine()
	t.add(
		t.styled(severityStyles[severity], strings.ToUpper(text.SafeLine(severity)))+"  "+t.styled(bold, document.Title),
		t.styled(dim, text.SafeLine("  "+detector+" in "+component)),
		"",
	)
	for _, section := range document.Sections {
		var body []string
		if section.Text != "" {
			body = text.Wrap(section.Text, textWidth-sectionGutter)
		}
		body = slices.Concat(body, Align(section.Table), section.Quote)
		if section.Command != "" {
			body = append(body, strings.Split(section.Command, "\n")...)
		}
		t.addLabelled(sectionGutter, section.Heading, body...)
	}
}

// Document adds a report on a problem, under the problem's severity, detector and component.
func (t *Text) Document(document Document, p *auditsiftv1.Problem) {
	t.addDocument(document, p.Severity, p.Detector, p.Component)
}
