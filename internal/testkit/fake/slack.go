package fake

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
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
	// Bot and Webhook are the blocks of two sinks that post here.
	Bot, Webhook *config.Slack
	posts        []Post
	lastPost     time.Time
}

// Post is a message's text, as it was last sent.
type Post struct {
	Text string
	// Thread is the index of the message that this post replies to, or -1.
	Thread int
	Edits  int
}

const slackChannelID, slackEpoch = "C1", "1760000000."

// NewSlack returns a server on a loopback port. It takes about one post a second.
func NewSlack(t testing.TB) *Slack { return newSlack(t, httptest.NewServer) }

func newSlack(t testing.TB, launch launcher) *Slack {
	s := new(Slack)
	s.start(t, launch, map[string]http.HandlerFunc{
		"POST /api/chat.postMessage": s.method(s.postMessage),
		"POST /api/chat.update":      s.method(s.update),
		"POST /api/auth.test":        s.method(func(http.ResponseWriter, *http.Request) bool { return true }),
		"POST " + SlackWebhookPath:   s.webhook,
	})
	s.Bot = &config.Slack{Channel: slackChannel, TokenFile: s.secretFile(SlackToken), APIURL: s.URL + "/api/"}
	s.Webhook = &config.Slack{WebhookURLFile: s.secretFile(s.URL + SlackWebhookPath)}
	return s
}

// Posts returns every message and reply so far.
func (s *Slack) Posts() []Post {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.posts)
}

// Messages returns the text of every post that is no reply.
func (s *Slack) Messages() (texts []string) {
	for _, post := range s.Posts() {
		if post.Thread < 0 {
			texts = append(texts, post.Text)
		}
	}
	return texts
}

type slackText struct {
	Type, Text string
	Verbatim   bool
}

type slackPost struct {
	Channel, Text string
	TS            string
	Thread        string `json:"thread_ts"`
	Broadcast     bool   `json:"reply_broadcast"`
	Mrkdwn        bool
	UnfurlLinks   *bool `json:"unfurl_links"`
	UnfurlMedia   *bool `json:"unfurl_media"`
	Blocks        []struct {
		Type             string
		Text             *slackText
		Fields, Elements []slackText
	}
}

// method makes a handler for a method of the Web API. It checks the token, calls act, and
// answers with success. If act returns false, act has already refused the request.
func (s *Slack) method(act func(http.ResponseWriter, *http.Request) bool) http.HandlerFunc {
	type result struct {
		OK      bool   `json:"ok"`
		Error   string `json:"error,omitempty"`
		Channel string `json:"channel,omitempty"`
		TS      string `json:"ts,omitempty"`
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+SlackToken {
			answer(w, http.StatusOK, result{Error: "invalid_auth"})
			return
		}
		accepted := act(w, r)
		if accepted {
			answer(w, http.StatusOK, result{OK: true, Channel: slackChannelID, TS: fmt.Sprintf("%s%06d", slackEpoch, len(s.posts))})
		}
	}
}

func (s *Slack) postMessage(w http.ResponseWriter, r *http.Request) bool {
	return s.accept(w, r, slackChannel, slackChannelID)
}

func (s *Slack) webhook(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength == int64(len("{}")) {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	accepted := s.accept(w, r, "")
	if accepted {
		fmt.Fprint(w, "ok")
	}
}

// index returns the index of the first message that a timestamp names, or -1.
func (s *Slack) index(ts string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(ts, slackEpoch))
	if number < 1 || number > len(s.posts) || s.posts[number-1].Thread >= 0 {
		return -1
	}
	return number - 1
}

func (s *Slack) accept(w http.ResponseWriter, r *http.Request, channels ...string) bool {
	if time.Since(s.lastPost) < 900*time.Millisecond {
		Refuse(http.StatusTooManyRequests, "rate_limited", "Retry-After", "1")(w, nil)
		return false
	}
	var post slackPost
	err := decodeStrictly(r, &post)
	text, invalid := post.read()
	unfurls := post.UnfurlLinks == nil || *post.UnfurlLinks || post.UnfurlMedia == nil || *post.UnfurlMedia
	unknownThread := post.Thread != "" && s.index(post.Thread) < 0
	if err := errors.Join(err, invalid); err != nil || unfurls || unknownThread || !slices.Contains(channels, post.Channel) {
		s.violation(w, http.StatusBadRequest, fmt.Sprintf("invalid post to %q: %v", post.Channel, err))
		return false
	}
	s.posts = append(s.posts, Post{Text: text, Thread: s.index(post.Thread)})
	s.lastPost = time.Now()
	return true
}

func (s *Slack) update(w http.ResponseWriter, r *http.Request) bool {
	var post slackPost
	err := decodeStrictly(r, &post)
	text, invalid := post.read()
	// chat.update takes the channel's id, not its name, and text without blocks would erase them.
	if err := errors.Join(err, invalid); err != nil || post.Channel != slackChannelID || s.index(post.TS) < 0 || len(post.Blocks) == 0 {
		s.violation(w, http.StatusBadRequest, fmt.Sprintf("invalid update in %q: %v", post.Channel, err))
		return false
	}
	edited := &s.posts[s.index(post.TS)]
	edited.Text = text
	edited.Edits++
	return true
}

// slackEscapes matches the only text in which & < > may occur: entities, and a link to a ticket.
var slackEscapes = regexp.MustCompile(`&(amp|lt|gt);|<https?://[^<>|]+/browse/[A-Z]+-\d+\|[A-Z]+-\d+>`)

// blockTextLimits is the most characters that the text of each type of block can have.
var blockTextLimits = map[string]int{"header": 150, "section": 3000}

// read returns all of a post's text, and an error if Slack would refuse or interpret any of it.
func (p slackPost) read() (string, error) {
	var all []string
	var faults []error
	check := func(text slackText, limit int) {
		all = append(all, text.Text)
		if text.Text == "" || utf8.RuneCountInString(text.Text) > limit {
			faults = append(faults, fmt.Errorf("a text is empty or over %d characters", limit))
		}
		if strings.ContainsAny(slackEscapes.ReplaceAllString(text.Text, ""), "&<>") || text.Type != "plain_text" && !text.Verbatim {
			faults = append(faults, fmt.Errorf("Slack would interpret %q", text.Text))
		}
	}
	check(slackText{Type: "plain_text", Text: p.Text}, 4000)
	for _, block := range p.Blocks {
		if block.Text != nil {
			check(*block.Text, blockTextLimits[block.Type])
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
	if len(p.Blocks) > 50 || len(text) > 13_000 {
		faults = append(faults, errors.New("the blocks are too many or too long"))
	}
	return text, errors.Join(faults...)
}
