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
	// headingWidth is the gutter that section headings stand in.
	headingWidth = 16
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

// terminalLimits leave the rest to the JSON and Markdown outputs.
var terminalLimits = Limits{Rows: 10, QuoteBytes: 1000, TextBytes: Unabridged.TextBytes, CommandBytes: Unabridged.CommandBytes}

// Text builds output for a terminal, or to be pasted into a bug.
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
func (t *Text) Paragraph(phrase string) {
	t.gap()
	t.add(text.Wrap(phrase, textWidth)...)
}

func (t *Text) gap() {
	if len(t.lines) > 0 {
		t.add("")
	}
}

// Table adds aligned rows. A row that starts with a severity is coloured by it.
func (t *Text) Table(rows [][]string) {
	t.gap()
	rows = slices.Clone(rows)
	rows[0] = strings.Split(strings.ToUpper(strings.Join(rows[0], "\t")), "\t")
	for i, line := range Align(rows) {
		if first := rows[i][0]; i == 0 {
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
	t.lists(s.overview())
	for _, f := range s.Findings {
		t.document(s.document(f, terminalLimits), f.Severity, f.Detector, f.Component)
	}
	t.lists(s.lists(s.blindSpots()))
}

func (t *Text) lists(lists []list) {
	for _, list := range lists {
		t.gap()
		t.add(t.styled(bold, list.heading))
		for _, item := range list.items {
			lines := []string{text.Line(item)}
			// A note on the input stays whole, for its paths to be copied.
			if list.heading != headingInput {
				lines = text.Wrap(lines[0], textWidth-4)
			}
			t.add("  - " + strings.Join(lines, "\n    "))
		}
	}
}

// Finding adds one finding in full.
func (t *Text) Finding(f *auditsiftv1.Finding) {
	t.document(Finding(f, terminalLimits), f.Severity, f.Detector, f.Component)
}

func (t *Text) document(document Document, severity, detector, component string) {
	t.gap()
	t.add(
		t.styled(severityStyles[severity], strings.ToUpper(text.Line(severity)))+"  "+t.styled(bold, document.Title),
		t.styled(dim, text.Line("  "+detector+" in "+component)),
		"",
	)
	for _, section := range document.Sections {
		var body []string
		if section.Text != "" {
			body = text.Wrap(section.Text, textWidth-headingWidth)
		}
		body = slices.Concat(body, Align(section.Table), section.Quote)
		if section.Command != "" {
			body = append(body, strings.Split(section.Command, "\n")...)
		}
		gutter := t.styled(dim, fmt.Sprintf("  %-*s", headingWidth-2, section.Heading))
		for _, line := range body {
			t.add(gutter + line)
			gutter = strings.Repeat(" ", headingWidth)
		}
	}
}
