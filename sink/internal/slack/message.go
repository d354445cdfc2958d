package slack

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/prose"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

type message struct {
	Channel string `json:"channel,omitempty"`
	// Text is the notification.
	Text        string  `json:"text"`
	Blocks      []block `json:"blocks"`
	Mrkdwn      bool    `json:"mrkdwn"`
	UnfurlLinks bool    `json:"unfurl_links"`
	UnfurlMedia bool    `json:"unfurl_media"`
}

type block struct {
	Type     string `json:"type"`
	Text     text   `json:"text,omitzero"`
	Fields   []text `json:"fields,omitempty"`
	Elements []text `json:"elements,omitempty"`
}

type text struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim,omitempty"`
}

// These keep each block within Slack's limit, and all of them together within
// the 13,000 or so characters that it takes.
const (
	headerBytes  = 150
	sectionBytes = 2000
	fieldBytes   = 600
)

// compose puts all that comes from a cluster in plain_text, where Slack finds no
// mentions, links or formatting.
func compose(problem tracker.Problem) message {
	worst := problem.Findings[0]
	post := message{Text: escape(fmt.Sprintf("[%s] %s", problem.Severity, problem.Title), fieldBytes)}
	add := func(b block) { post.Blocks = append(post.Blocks, b) }
	section := func(heading, body string) {
		if strings.TrimSpace(body) != "" {
			add(block{Type: "section", Text: plain(heading+body, sectionBytes)})
		}
	}
	add(block{Type: "header", Text: plain(prose.Line(problem.Title), headerBytes)})
	section("", worst.Actual)
	add(block{Type: "section", Fields: []text{
		plain("Severity: "+problem.Severity, fieldBytes),
		plain("Component: "+problem.Component, fieldBytes),
		plain("Seen: "+report.Seen(problem), fieldBytes),
		plain("In "+prose.Count(len(problem.Clusters), "cluster")+": "+prose.List(problem.Clusters, 5), fieldBytes),
	}})
	section("Fix: ", worst.Fix)
	for _, ticket := range problem.Deliveries {
		if ticket.Url != "" {
			link := "<" + strings.ReplaceAll(escape(ticket.Url, fieldBytes), "|", "%7C") + "|" + escape(ticket.Key, headerBytes) + ">"
			add(block{Type: "section", Text: text{Type: "mrkdwn", Text: "Filed as " + link, Verbatim: true}})
		}
	}
	add(block{Type: "context", Elements: []text{
		plain(problem.Detector+". For the evidence and the command that reproduces it: auditsift problems "+problem.Id, fieldBytes),
	}})
	return post
}

func plain(content string, limit int) text {
	return text{Type: "plain_text", Text: escape(content, limit)}
}

var (
	escaper   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	cutEntity = regexp.MustCompile(`&[a-z]*…$`)
)

func escape(content string, limit int) string {
	escaped := escaper.Replace(strings.Join(prose.Lines(content), "\n"))
	return cutEntity.ReplaceAllString(prose.Clip(escaped, limit), "…")
}
