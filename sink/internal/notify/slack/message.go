package slack

import (
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// message is the body of a post.
type message struct {
	Channel   string `json:"channel,omitempty"`
	Thread    string `json:"thread_ts,omitempty"`
	Broadcast bool   `json:"reply_broadcast,omitempty"`
	// Text is what a notification shows. The channel shows Blocks.
	Text        string  `json:"text"`
	Blocks      []block `json:"blocks"`
	Mrkdwn      bool    `json:"mrkdwn"`
	UnfurlLinks bool    `json:"unfurl_links"`
	UnfurlMedia bool    `json:"unfurl_media"`
}

// edit is the body of a chat.update. It repeats the blocks, since Slack erases them otherwise.
type edit struct {
	Channel string  `json:"channel"`
	TS      string  `json:"ts"`
	Text    string  `json:"text"`
	Blocks  []block `json:"blocks"`
}

type block struct {
	Type     string       `json:"type"`
	Text     textObject   `json:"text,omitzero"`
	Fields   []textObject `json:"fields,omitempty"`
	Elements []textObject `json:"elements,omitempty"`
}

type textObject struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim,omitempty"`
}

// These sizes keep each block within Slack's limit, and all of them together within
// the 13,000 or so characters that Slack takes.
const (
	headerBytes  = 150
	sectionBytes = 2000
	fieldBytes   = 600
)

// titlePrefixes mark the title of a problem that is over, by the problem's state.
var titlePrefixes = map[string]string{auditsiftv1.StateEnded: "Stopped: ", auditsiftv1.StateWithdrawn: "Withdrawn: "}

// problemMessage lays out the first message about a problem. All text that comes from a
// cluster goes in plain_text, where Slack finds no mentions, links or formatting.
func problemMessage(p problem.Problem) message {
	title := titlePrefixes[p.State] + p.Title
	post := message{Text: escape(fmt.Sprintf("[%s] %s", p.Severity, title), fieldBytes)}
	add := func(b block) { post.Blocks = append(post.Blocks, b) }
	section := func(heading, body string) {
		if strings.TrimSpace(body) != "" {
			add(block{Type: "section", Text: plain(heading+body, sectionBytes)})
		}
	}
	add(block{Type: "header", Text: plain(text.SafeLine(title), headerBytes)})
	if len(p.Findings) > 0 {
		worst := p.Findings[0]
		section("", worst.Actual)
		add(block{Type: "section", Fields: []textObject{
			plain("Severity: "+p.Severity, fieldBytes),
			plain("Component: "+p.Component, fieldBytes),
			plain("Seen: "+report.Seen(p)+report.FleetWaste(p.Problem, worst), fieldBytes),
			plain("In "+text.Count(len(p.Clusters), "cluster")+": "+text.List(p.Clusters, 5), fieldBytes),
		}})
		section("Where: ", p.Scope.GetText())
		section("Fix: ", worst.Fix)
	}
	for _, ticket := range p.Deliveries {
		if ticket.Url != "" {
			link := "<" + strings.ReplaceAll(escape(ticket.Url, fieldBytes), "|", "%7C") + "|" + escape(ticket.Key, headerBytes) + ">"
			add(block{Type: "section", Text: textObject{Type: "mrkdwn", Text: "Filed as " + link, Verbatim: true}})
		}
	}
	add(block{Type: "context", Elements: []textObject{
		plain(p.Detector+". For the evidence and the command that reproduces it: auditsift problems "+p.Id, fieldBytes),
	}})
	return post
}

// textMessage returns a message that is one paragraph of plain text.
func textMessage(content string) message {
	return message{Text: escape(content, fieldBytes), Blocks: []block{{Type: "section", Text: plain(content, sectionBytes)}}}
}

// Preview returns a problem's message as the JSON that would be posted.
func Preview(p problem.Problem) json.RawMessage { return remote.JSON(problemMessage(p)) }

// plainText returns a problem's message as Slack would show it.
func plainText(p problem.Problem) string {
	var lines []string
	for _, b := range problemMessage(p).Blocks {
		for _, part := range slices.Concat([]textObject{b.Text}, b.Fields, b.Elements) {
			if part.Text != "" {
				lines = append(lines, html.UnescapeString(part.Text))
			}
		}
	}
	return strings.Join(lines, "\n")
}

func plain(content string, limit int) textObject {
	return textObject{Type: "plain_text", Text: escape(content, limit)}
}

var (
	escaper   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	cutEntity = regexp.MustCompile(`&[a-z]*…$`)
)

// escape makes content literal and cuts it to limit bytes, without leaving half an entity at
// the end.
func escape(content string, limit int) string {
	escaped := escaper.Replace(strings.Join(text.SafeLines(content), "\n"))
	return cutEntity.ReplaceAllString(text.Clip(escaped, limit), "…")
}
