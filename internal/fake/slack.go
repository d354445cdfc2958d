package fake

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/auditsift/auditsift/internal/config"
)

// The only credentials that the fake Slack takes.
const (
	SlackToken       = "xoxb-secret-token"
	SlackWebhookPath = "/services/T1/B1/secret-hook"
)

const slackChannel = "#operators"

// Slack is one channel, reached by bot token or by webhook.
type Slack struct {
	server
	// Bot and Webhook are sinks that post here.
	Bot, Webhook *config.Slack
	messages     []string
	lastPost     time.Time
}

// NewSlack returns a server that takes about one post a second.
func NewSlack(t testing.TB) *Slack {
	s := new(Slack)
	s.start(t, map[string]http.HandlerFunc{"POST /api/chat.postMessage": s.postMessage, "POST " + SlackWebhookPath: s.webhook})
	s.Bot = &config.Slack{Channel: slackChannel, TokenFile: s.secretFile(SlackToken), APIURL: s.URL + "/api/"}
	s.Webhook = &config.Slack{WebhookURLFile: s.secretFile(s.URL + SlackWebhookPath)}
	return s
}

// Messages returns the text of every post so far, as it was sent.
func (s *Slack) Messages() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.messages)
}

type slackText struct {
	Type, Text string
	Verbatim   bool
}

type slackPost struct {
	Channel, Text string
	Mrkdwn        bool
	UnfurlLinks   *bool `json:"unfurl_links"`
	UnfurlMedia   *bool `json:"unfurl_media"`
	Blocks        []struct {
		Type             string
		Text             *slackText
		Fields, Elements []slackText
	}
}

func (s *Slack) postMessage(w http.ResponseWriter, r *http.Request) {
	type result struct {
		OK      bool   `json:"ok"`
		Error   string `json:"error,omitempty"`
		Channel string `json:"channel,omitempty"`
		TS      string `json:"ts,omitempty"`
	}
	if r.Header.Get("Authorization") != "Bearer "+SlackToken {
		answer(w, http.StatusOK, result{Error: "invalid_auth"})
	} else if s.accept(w, r, slackChannel) {
		answer(w, http.StatusOK, result{OK: true, Channel: "C1", TS: fmt.Sprintf("1760000000.%06d", len(s.messages))})
	}
}

func (s *Slack) webhook(w http.ResponseWriter, r *http.Request) {
	if s.accept(w, r, "") {
		fmt.Fprint(w, "ok")
	}
}

func (s *Slack) accept(w http.ResponseWriter, r *http.Request, channel string) bool {
	if time.Since(s.lastPost) < 900*time.Millisecond {
		Refuse(http.StatusTooManyRequests, "rate_limited", "Retry-After", "1")(w, nil)
		return false
	}
	var post slackPost
	err := decodeStrictly(r, &post)
	text, invalid := post.read()
	if err := errors.Join(err, invalid); err != nil || post.Channel != channel {
		s.violation(w, http.StatusBadRequest, fmt.Sprintf("invalid post to %q: %v", post.Channel, err))
		return false
	}
	s.messages, s.lastPost = append(s.messages, text), time.Now()
	return true
}

// slackEscapes are all that may hold & < >: entities, and a link to a ticket.
var slackEscapes = regexp.MustCompile(`&(amp|lt|gt);|<https?://[^<>|]+/browse/[A-Z]+-\d+\|[A-Z]+-\d+>`)

func (p slackPost) read() (string, error) {
	var all []string
	var faults []error
	check := func(text slackText, limit int) {
		if all = append(all, text.Text); text.Text == "" || utf8.RuneCountInString(text.Text) > limit {
			faults = append(faults, fmt.Errorf("a text is empty or over %d characters", limit))
		}
		if strings.ContainsAny(slackEscapes.ReplaceAllString(text.Text, ""), "&<>") || text.Type != "plain_text" && !text.Verbatim {
			faults = append(faults, fmt.Errorf("Slack would interpret %q", text.Text))
		}
	}
	check(slackText{Type: "plain_text", Text: p.Text}, 4000)
	for _, block := range p.Blocks {
		if limit := map[string]int{"header": 150, "section": 3000}[block.Type]; block.Text != nil {
			check(*block.Text, limit)
		}
		parts := slices.Concat(block.Fields, block.Elements)
		for _, part := range parts {
			check(part, 2000)
		}
		if len(parts) > 10 || block.Text == nil && len(parts) == 0 {
			faults = append(faults, errors.New("a block is empty or has over 10 parts"))
		}
	}
	text := strings.Join(all, "\n")
	if len(p.Blocks) > 50 || len(text) > 13_000 || p.UnfurlLinks == nil || *p.UnfurlLinks || p.UnfurlMedia == nil || *p.UnfurlMedia {
		faults = append(faults, errors.New("the blocks are too many or too long, or unfurling is on"))
	}
	return text, errors.Join(faults...)
}
