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
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/remote"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Sink returns a sink whose messages link to the tickets of the sinks named.
func Sink(name string, settings *config.Slack, linksTo []string) delivery.Sink {
	// Slack takes about one post a second in a channel.
	sink := delivery.Sink{Name: name, Notifier: webhook{settings}, Pace: time.Second, LinksTo: linksTo}
	if settings.Token().IsSet() {
		sink.Notifier = bot{settings}
	}
	return sink
}

type bot struct{ *config.Slack }

func (b bot) Send(ctx context.Context, problem tracker.Problem) (delivery.Receipt, error) {
	token, err := b.Token().Read()
	if err != nil {
		return delivery.Receipt{}, err
	}
	post := compose(problem)
	post.Channel = b.Channel
	endpoint := strings.TrimRight(cmp.Or(b.APIURL, "https://slack.com/api"), "/") + "/chat.postMessage"
	answer, err := remote.Post(ctx, endpoint, "Bearer "+token, post)
	if err != nil {
		return delivery.Receipt{}, fmt.Errorf("calling Slack: %w", err)
	}
	var result struct {
		OK      bool   `json:"ok"`
		Error   string `json:"error"`
		Channel string `json:"channel"`
		TS      string `json:"ts"`
	}
	// Slack reports most failures with status 200.
	if json.Unmarshal(answer.Body, &result) != nil || !result.OK {
		return delivery.Receipt{}, refusal(answer, result.Error)
	}
	return delivery.Receipt{Key: result.Channel + "/" + result.TS}, nil
}

type webhook struct{ *config.Slack }

func (w webhook) Send(ctx context.Context, problem tracker.Problem) (delivery.Receipt, error) {
	address, err := w.WebhookURL().Read()
	if err != nil {
		return delivery.Receipt{}, err
	}
	answer, err := remote.Post(ctx, address, "", compose(problem))
	if err != nil {
		return delivery.Receipt{}, fmt.Errorf("calling the Slack webhook: %w", err)
	}
	if answer.Status/100 != 2 {
		return delivery.Receipt{}, refusal(answer, strings.TrimSpace(string(answer.Body)))
	}
	return delivery.Receipt{}, nil
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,64}$`)

var remedies = map[string]string{
	"not_in_channel":      "invite the bot to the channel",
	"channel_not_found":   "check the channel, and invite the bot if it is private",
	"is_archived":         "unarchive the channel, or name another",
	"channel_is_archived": "unarchive the channel, or make a webhook for another",
	"invalid_auth":        "replace the token",
	"token_revoked":       "replace the token",
	"missing_scope":       "give the app the scope chat:write",
}

// refusal quotes only an error code: a proxy's error page can echo the webhook's address.
func refusal(answer remote.Answer, code string) error {
	text := fmt.Sprintf("the answer from Slack is %d %s", answer.Status, http.StatusText(answer.Status))
	if !errorCode.MatchString(code) {
		return answer.Failure(errors.New(text))
	}
	if text = "the answer from Slack is " + code; remedies[code] != "" {
		text += " (" + remedies[code] + ")"
	}
	failure := answer.Failure(errors.New(text))
	failure.Unsure = failure.Unsure && answer.Status != http.StatusOK
	return failure
}
