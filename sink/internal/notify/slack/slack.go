// Package slack posts problems to a channel, by bot token or incoming webhook.
// Start reading at [New]; message.go lays out the messages.
package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// New returns a sink for one channel. With a bot token the sink can edit its messages
// and reply to them. With an incoming webhook it can only post.
func New(options notify.Options) notify.Sink {
	settings := options.Sink.Slack
	client := remote.NewClient(options)
	declared := notify.Sink{
		PostsToChannel: true,
		Channel:        settings.Channel,
		Describe:       describe,
		// Slack takes about one post a second in a channel, and 50 edits a minute.
		Pace: 1200 * time.Millisecond,
	}
	if settings.Token().IsSet() {
		b := bot{settings, client}
		declared.Notifier, declared.Announcer, declared.Editor = b, b, b
		declared.Threads = true
	} else {
		h := incomingWebhook{settings, client}
		declared.Notifier, declared.Announcer = h, h
	}
	return declared
}

func describe(r notify.Report) notify.Description {
	if r.News.Kind != lifecycle.Created {
		return notify.Description{}
	}
	return notify.Description{Body: plainText(r.Problem)}
}

// bot posts with a bot token. It keeps a problem's first message current, and puts news in
// that message's thread. The key of its receipts is "channel/timestamp".
type bot struct {
	settings *config.Slack
	client   remote.Client
}

func (b bot) Create(ctx context.Context, r notify.Report) (notify.Receipt, error) {
	post := problemMessage(r.Problem)
	post.Channel = b.settings.Channel
	result, err := b.call(ctx, "chat.postMessage", remote.JSON(post))
	return notify.Receipt{Key: result.Channel + "/" + result.TS}, err
}

func (b bot) Update(ctx context.Context, receipt notify.Receipt, r notify.Report) error {
	post := textMessage(r.News.Text)
	post.Channel, post.Thread, _ = strings.Cut(receipt.Key, "/")
	// Nobody follows the thread of a problem that was over, so a return also shows in the channel.
	post.Broadcast = r.News.Kind == lifecycle.Returned
	_, err := b.call(ctx, "chat.postMessage", remote.JSON(post))
	return err
}

func (b bot) Edit(ctx context.Context, receipt notify.Receipt, p problem.Problem) error {
	post := problemMessage(p)
	channel, timestamp, _ := strings.Cut(receipt.Key, "/")
	result, err := b.call(ctx, "chat.update", remote.JSON(edit{channel, timestamp, post.Text, post.Blocks}))
	// These errors will never go away, and the thread still carries the news.
	if slices.Contains([]string{"message_not_found", "cant_update_message", "edit_window_closed"}, result.Error) {
		return nil
	}
	return err
}

func (b bot) Announce(ctx context.Context, _, _, text string) error {
	post := textMessage(text)
	post.Channel = b.settings.Channel
	_, err := b.call(ctx, "chat.postMessage", remote.JSON(post))
	return err
}

func (b bot) Check(ctx context.Context) error {
	_, err := b.call(ctx, "auth.test", []byte("{}"))
	return err
}

// apiResult is the answer of a method of Slack's Web API.
type apiResult struct {
	OK                 bool
	Error, Channel, TS string
}

func (b bot) call(ctx context.Context, method string, body []byte) (result apiResult, err error) {
	token, err := remote.Secret(b.settings.Token())
	if err != nil {
		return result, err
	}
	root := strings.TrimRight(cmp.Or(b.settings.APIURL, "https://slack.com/api"), "/")
	header := map[string]string{"Authorization": "Bearer " + token}
	answer, err := b.client.Send(ctx, remote.Request{Method: http.MethodPost, URL: root + "/" + method, Header: header, Body: body})
	if err != nil {
		return result, fmt.Errorf("calling Slack: %w", err)
	}
	// Slack reports most failures with status 200.
	err = json.Unmarshal(answer.Body, &result)
	if err != nil || !result.OK {
		return result, refusal(answer, result.Error)
	}
	return result, nil
}

// incomingWebhook posts to an address that Slack gave out. It can neither edit nor reply, so
// each piece of news is a message of its own.
type incomingWebhook struct {
	settings *config.Slack
	client   remote.Client
}

func (h incomingWebhook) Create(ctx context.Context, r notify.Report) (notify.Receipt, error) {
	return notify.Receipt{}, h.post(ctx, remote.JSON(problemMessage(r.Problem)))
}

func (h incomingWebhook) Update(ctx context.Context, _ notify.Receipt, r notify.Report) error {
	return h.post(ctx, remote.JSON(textMessage(r.Problem.Title+"\n"+r.News.Text)))
}

func (h incomingWebhook) Announce(ctx context.Context, _, _, text string) error {
	return h.post(ctx, remote.JSON(textMessage(text)))
}

// Check posts an empty message. A webhook that works refuses that as a bad request.
func (h incomingWebhook) Check(ctx context.Context) error {
	err := h.post(ctx, []byte("{}"))
	if notify.FailureOf(err).Status == http.StatusBadRequest {
		return nil
	}
	return err
}

func (h incomingWebhook) post(ctx context.Context, body []byte) error {
	address, err := remote.Secret(h.settings.WebhookURL())
	if err != nil {
		return err
	}
	answer, err := h.client.Send(ctx, remote.Request{Method: http.MethodPost, URL: address, Body: body})
	if err != nil {
		return fmt.Errorf("calling the Slack webhook: %w", err)
	}
	if !answer.IsSuccess() {
		return refusal(answer, strings.TrimSpace(string(answer.Body)))
	}
	return nil
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,64}$`)

// remedy tells a person what to do about an error. It is empty for an error that may pass by
// itself.
func remedy(status int, code string) string {
	switch code {
	case "not_in_channel":
		return "Invite the bot to the channel."
	case "channel_not_found":
		return "Check the channel's name, and invite the bot if it is private."
	case "is_archived", "channel_is_archived":
		return "Unarchive the channel, or point the sink at another."
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "invalid_token":
		return "Replace the token."
	case "missing_scope":
		return "Give the app the scope chat:write."
	case "restricted_action", "action_prohibited":
		return "Ask the workspace's admin to let the app post in the channel."
	}
	temporary := []string{"", "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
	if status == http.StatusOK && !slices.Contains(temporary, code) {
		return "Look up " + code + " in Slack's documentation of chat.postMessage."
	}
	if status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusGone || status/100 == 3 {
		return "Check the sink's address, or make a new webhook."
	}
	return ""
}

// refusal returns Slack's answer as an error. It quotes only an error code, because a proxy's
// error page can echo the webhook's address.
func refusal(answer remote.Answer, code string) error {
	if !errorCode.MatchString(code) {
		cause := fmt.Errorf("the answer from Slack is %d %s", answer.Status, http.StatusText(answer.Status))
		return answer.Failure(cause, remedy(answer.Status, ""))
	}
	failure := answer.Failure(errors.New("the answer from Slack is "+code), remedy(answer.Status, code))
	// An error code with status 200 is a clear answer: Slack did not act.
	failure.Unsure = failure.Unsure && answer.Status != http.StatusOK
	return failure
}
