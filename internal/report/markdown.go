package report

import (
	"io"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
)

// WriteMarkdown writes the scan as GitHub-flavoured Markdown.
func (s Scan) WriteMarkdown(out io.Writer) error {
	blocks := []string{"# auditsift scan", s.headline()}
	for _, table := range s.tables() {
		blocks = append(blocks, markdownTable(table))
	}
	blocks = append(blocks, markdownLists(s.openingLists())...)
	for _, f := range s.Findings {
		document := s.document(f, Unabridged)
		blocks = append(blocks, "## "+markdownText(document.Title))
		blocks = append(blocks, "**"+f.Severity+"**: "+markdownText(f.Detector+" in "+f.Component))
		for _, section := range document.Sections {
			blocks = append(blocks, markdownSection(section)...)
		}
	}
	blocks = append(blocks, markdownLists(s.closingLists(s.blindSpots()))...)
	_, err := io.WriteString(out, strings.Join(blocks, "\n\n")+"\n")
	return err
}

func markdownLists(lists []list) (blocks []string) {
	for _, list := range lists {
		var lines []string
		for _, item := range list.items {
			lines = append(lines, "- "+markdownText(item))
		}
		blocks = append(blocks, "## "+list.heading, strings.Join(lines, "\n"))
	}
	return blocks
}

func markdownSection(section Section) []string {
	blocks := []string{"### " + section.Heading}
	if section.Text != "" {
		lines := strings.Split(section.Text, "\n")
		for i, line := range lines {
			lines[i] = markdownText(line)
		}
		blocks = append(blocks, strings.Join(lines, "  \n"))
	}
	if section.Table != nil {
		blocks = append(blocks, markdownTable(section.Table))
	}
	if section.Quote != nil {
		blocks = append(blocks, fenced("text", strings.Join(section.Quote, "\n")))
	}
	if section.Command != "" {
		blocks = append(blocks, fenced("sh", section.Command))
	}
	return blocks
}

var (
	inlineMarkup = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&#$!]")
	blockMarkup  = regexp.MustCompile(`^(\d*)([-+=.)])`)
	// autolinked matches the words that GitHub turns into links and mentions even when they
	// are escaped. GitHub leaves them alone only in a code span.
	autolinked = regexp.MustCompile("[^\\s`|]*(?:@|://|www\\.|#\\d)[^\\s`|]*")
)

// markdownText escapes untrusted text so that Markdown shows it as it is.
func markdownText(prose string) string {
	prose = strings.TrimSpace(text.SafeLine(prose))
	var escaped strings.Builder
	from := 0
	for _, word := range autolinked.FindAllStringIndex(prose, -1) {
		escaped.WriteString(inlineMarkup.ReplaceAllString(prose[from:word[0]], `\$0`))
		escaped.WriteString("`" + prose[word[0]:word[1]] + "`")
		from = word[1]
	}
	escaped.WriteString(inlineMarkup.ReplaceAllString(prose[from:], `\$0`))
	return blockMarkup.ReplaceAllString(escaped.String(), `$1\$2`)
}

func markdownTable(rows [][]string) string {
	var lines []string
	for i, row := range rows {
		cells := make([]string, len(row))
		for j, cell := range row {
			cells[j] = markdownText(cell)
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
		if i == 0 {
			lines = append(lines, "|"+strings.Repeat("---|", len(row)))
		}
	}
	return strings.Join(lines, "\n")
}

// fenced returns a code block, with a fence too long for the content to close.
func fenced(language, content string) string {
	fence := "```"
	for strings.Contains(content, fence) {
		fence += "`"
	}
	return fence + language + "\n" + content + "\n" + fence
}
