// Package slack posts problems to a channel, by bot token or incoming webhook.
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
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// Sink returns a sink for one channel.
func Sink(settings config.Sink) delivery.Sink {
	// Slack takes about one post a second in a channel, and 50 edits a minute.
	made := delivery.Sink{Sink: settings, Notifier: hook{settings}, Pace: 1200 * time.Millisecond}
	if settings.Slack.Token().IsSet() {
		made.Notifier = bot{settings}
	}
	return made
}

// bot keeps a problem's first message current, and puts news in its thread.
type bot struct{ config.Sink }

func (b bot) Create(ctx context.Context, r delivery.Report) (delivery.Receipt, error) {
	post := compose(r.Problem)
	post.Channel = b.Slack.Channel
	result, err := b.call(ctx, "chat.postMessage", remote.JSON(post))
	return delivery.Receipt{Key: result.Channel + "/" + result.TS}, err
}

func (b bot) Update(ctx context.Context, receipt delivery.Receipt, r delivery.Report) error {
	post := note(r.News.Text)
	post.Channel, post.Thread, _ = strings.Cut(receipt.Key, "/")
	// Nobody follows the thread of a problem that was over.
	post.Broadcast = r.News.Kind == lifecycle.Returned
	_, err := b.call(ctx, "chat.postMessage", remote.JSON(post))
	return err
}

func (b bot) Edit(ctx context.Context, receipt delivery.Receipt, p problem.Problem) error {
	post := compose(p)
	channel, stamp, _ := strings.Cut(receipt.Key, "/")
	result, err := b.call(ctx, "chat.update", remote.JSON(edit{channel, stamp, post.Text, post.Blocks}))
	// These will never change, and the thread still carries the news.
	if slices.Contains([]string{"message_not_found", "cant_update_message", "edit_window_closed"}, result.Error) {
		return nil
	}
	return err
}

func (b bot) Announce(ctx context.Context, _, _, text string) error {
	post := note(text)
	post.Channel = b.Slack.Channel
	_, err := b.call(ctx, "chat.postMessage", remote.JSON(post))
	return err
}

func (b bot) Check(ctx context.Context) error {
	_, err := b.call(ctx, "auth.test", []byte("{}"))
	return err
}

type outcome struct {
	OK                 bool
	Error, Channel, TS string
}

func (b bot) call(ctx context.Context, method string, body []byte) (result outcome, err error) {
	token, err := remote.Secret(b.Slack.Token())
	if err != nil {
		return result, err
	}
	answer, err := remote.Request{
		Method: http.MethodPost, URL: strings.TrimRight(cmp.Or(b.Slack.APIURL, "https://slack.com/api"), "/") + "/" + method,
		Header: map[string]string{"Authorization": "Bearer " + token}, Body: body, Timeout: b.CallTimeout(),
	}.Send(ctx)
	if err != nil {
		return result, fmt.Errorf("calling Slack: %w", err)
	}
	// Slack reports most failures with status 200.
	if json.Unmarshal(answer.Body, &result) != nil || !result.OK {
		return result, refusal(answer, result.Error)
	}
	return result, nil
}

// hook can neither edit nor reply, so each piece of news is a message of its own.
type hook struct{ config.Sink }

func (h hook) Create(ctx context.Context, r delivery.Report) (delivery.Receipt, error) {
	return delivery.Receipt{}, h.post(ctx, remote.JSON(compose(r.Problem)))
}

func (h hook) Update(ctx context.Context, _ delivery.Receipt, r delivery.Report) error {
	return h.post(ctx, remote.JSON(note(r.Problem.Title+"\n"+r.News.Text)))
}

func (h hook) Announce(ctx context.Context, _, _, text string) error {
	return h.post(ctx, remote.JSON(note(text)))
}

// Check posts nothing, which a webhook that works refuses as a bad request.
func (h hook) Check(ctx context.Context) error {
	err := h.post(ctx, []byte("{}"))
	if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Status == http.StatusBadRequest {
		return nil
	}
	return err
}

func (h hook) post(ctx context.Context, body []byte) error {
	address, err := remote.Secret(h.Slack.WebhookURL())
	if err != nil {
		return err
	}
	answer, err := remote.Request{Method: http.MethodPost, URL: address, Body: body, Timeout: h.CallTimeout()}.Send(ctx)
	if err != nil {
		return fmt.Errorf("calling the Slack webhook: %w", err)
	}
	if answer.Status/100 != 2 {
		return refusal(answer, strings.TrimSpace(string(answer.Body)))
	}
	return nil
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,64}$`)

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
	passing := []string{"", "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
	if status == http.StatusOK && !slices.Contains(passing, code) {
		return "Look up " + code + " in Slack's documentation of chat.postMessage."
	}
	if status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusGone || status/100 == 3 {
		return "Check the sink's address, or make a new webhook."
	}
	return ""
}

// refusal quotes only an error code: a proxy's error page can echo the webhook's address.
func refusal(answer remote.Answer, code string) error {
	if !errorCode.MatchString(code) {
		return answer.Failure(fmt.Errorf("the answer from Slack is %d %s", answer.Status, http.StatusText(answer.Status)), remedy(answer.Status, ""))
	}
	failure := answer.Failure(errors.New("the answer from Slack is "+code), remedy(answer.Status, code))
	failure.Unsure = failure.Unsure && answer.Status != http.StatusOK
	return failure
}
