package jira

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// maxDescriptionBytes is the most JSON that a description or comment may take. Counting the
// JSON's bytes is the strictest reading of Jira's limit of 32,767 characters.
const maxDescriptionBytes = 32_000

// Limits are the limits of a ticket that does not have to be shortened.
var Limits = report.Limits{Rows: 25, QuoteBytes: 1500, TextBytes: 4000, CommandBytes: 20_000}

// abridgements are tried in turn until the description fits. The last of them fits even
// if every byte takes six to escape.
var abridgements = []report.Limits{
	Limits,
	{Rows: 10, QuoteBytes: 500, TextBytes: 2000, CommandBytes: 20_000},
	{Rows: 5, QuoteBytes: 300, TextBytes: 1500, CommandBytes: 5000},
	{Rows: 2, QuoteBytes: 60, TextBytes: 300},
}

// render returns the longest form of a report that fits, in the markup of the site's edition.
func render(r notify.Report, isCloud bool) (summary string, body json.RawMessage) {
	for _, limits := range abridgements {
		document := r.Document(limits)
		summary = document.Title
		if isCloud {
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

// adf renders a document in the Atlassian Document Format, for Jira Cloud.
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

// wiki renders a document in wiki markup, for Data Center. Everything but the headings goes in
// {noformat}, because wiki markup has no escape that holds everywhere, and every sentence has
// a name from the cluster in it.
func wiki(document report.Document) string {
	var markup strings.Builder
	literal := func(lines ...string) {
		content := strings.Join(lines, "\n")
		if content != "" {
			markup.WriteString("{noformat}\n" + noformatTag.ReplaceAllString(content, "{ $1") + "\n{noformat}\n")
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
