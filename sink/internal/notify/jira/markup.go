package jira

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// maxDescriptionBytes is held against the JSON, the strictest reading of Jira's
// limit of 32,767 characters.
const maxDescriptionBytes = 32_000

// Limits are those of a ticket that fits as it is.
var Limits = report.Limits{Rows: 25, QuoteBytes: 1500, TextBytes: 4000, CommandBytes: 20_000}

// abridgements are tried in turn until the description fits. The last fits even
// if every byte takes six to escape.
var abridgements = []report.Limits{
	Limits,
	{Rows: 10, QuoteBytes: 500, TextBytes: 2000, CommandBytes: 20_000},
	{Rows: 5, QuoteBytes: 300, TextBytes: 1500, CommandBytes: 5000},
	{Rows: 2, QuoteBytes: 60, TextBytes: 300},
}

// render makes the longest form of a document that fits.
func render(cloud bool, within func(report.Limits) report.Document) (summary string, body json.RawMessage) {
	for _, limits := range abridgements {
		document := within(limits)
		if summary = document.Title; cloud {
			body = remote.JSON(adf(document))
		} else {
			body = remote.JSON(wiki(document))
		}
		if len(body) <= maxDescriptionBytes {
			break
		}
	}
	return summary, body
}

// node is a node of the Atlassian Document Format, whose text is always literal.
type node struct {
	Type    string `json:"type"`
	Version int    `json:"version,omitempty"`
	Attrs   attrs  `json:"attrs,omitzero"`
	Content []node `json:"content,omitempty"`
	Text    string `json:"text,omitempty"`
}

type attrs struct {
	Level    int    `json:"level,omitempty"`
	Language string `json:"language,omitempty"`
}

func adf(document report.Document) node {
	root := node{Type: "doc", Version: 1}
	// Jira refuses an empty text node.
	add := func(kind string, attributes attrs, text string) {
		if text != "" {
			root.Content = append(root.Content, node{Type: kind, Attrs: attributes, Content: []node{{Type: "text", Text: text}}})
		}
	}
	for _, section := range document.Sections {
		add("heading", attrs{Level: 3}, section.Heading)
		for line := range strings.SplitSeq(section.Text, "\n") {
			add("paragraph", attrs{}, line)
		}
		add("codeBlock", attrs{Language: "text"}, strings.Join(report.Align(section.Table), "\n"))
		add("codeBlock", attrs{Language: "text"}, strings.Join(section.Quote, "\n"))
		add("codeBlock", attrs{Language: "shell"}, section.Command)
	}
	return root
}

var noformatTag = regexp.MustCompile(`(?i)\{(noformat)`)

// wiki puts everything but the headings in {noformat}: wiki markup has no escape
// that holds everywhere, and every sentence has a name from the cluster in it.
func wiki(document report.Document) string {
	var markup strings.Builder
	literal := func(lines ...string) {
		if phrase := strings.Join(lines, "\n"); phrase != "" {
			markup.WriteString("{noformat}\n" + noformatTag.ReplaceAllString(phrase, "{ $1") + "\n{noformat}\n")
		}
	}
	const width = 100
	for _, section := range document.Sections {
		markup.WriteString("h3. " + section.Heading + "\n")
		literal(text.Wrap(section.Text, width)...)
		literal(report.Align(section.Table)...)
		literal(section.Quote...)
		literal(section.Command)
		markup.WriteString("\n")
	}
	return markup.String()
}
