// Package webhook posts news as JSON, signed as Standard Webhooks describes. Start
// reading at [New].
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// New returns a sink that posts to one address. The receiver is a program, so the sink
// has no hourly cap, and the receiver can drop a repeat by its id.
func New(options notify.Options) notify.Sink {
	e := endpoint{settings: options.Sink.Webhook, client: remote.NewClient(options)}
	return notify.Sink{Notifier: e, Announcer: e, DropsRepeats: true, Uncapped: true}
}

// endpoint is the address that a sink posts to.
type endpoint struct {
	settings *config.Webhook
	client   remote.Client
}

// event is the body of a post.
type event struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Text     string          `json:"text"`
	Problem  json.RawMessage `json:"problem,omitempty"`
	Findings json.RawMessage `json:"findings,omitempty"`
}

// maxFindings keeps a post small in a large fleet. The problem still names every cluster.
const maxFindings = 10

func (e endpoint) Create(ctx context.Context, r notify.Report) (notify.Receipt, error) {
	return notify.Receipt{}, e.Update(ctx, notify.Receipt{}, r)
}

func (e endpoint) Update(ctx context.Context, _ notify.Receipt, r notify.Report) error {
	findings := r.Problem.Findings[:min(len(r.Problem.Findings), maxFindings)]
	return e.post(ctx, event{
		ID:       r.News.ID,
		Type:     "problem." + string(r.News.Kind),
		Text:     r.News.Text,
		Problem:  wire.MarshalJSON(r.Problem.Problem),
		Findings: wire.MarshalJSONList(findings),
	})
}

func (e endpoint) Announce(ctx context.Context, id, kind, text string) error {
	return e.post(ctx, event{ID: id, Type: kind, Text: text})
}

func (e endpoint) Check(ctx context.Context) error {
	id := fmt.Sprint("auditsift-ping-", time.Now().UnixNano())
	return e.post(ctx, event{ID: id, Type: "ping", Text: "auditsift is checking its config."})
}

func (e endpoint) post(ctx context.Context, content event) error {
	key, err := e.signingKey()
	if err != nil {
		return err
	}
	body := remote.JSON(content)
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	signature := hmac.New(sha256.New, key)
	fmt.Fprintf(signature, "%s.%s.%s", content.ID, timestamp, body)
	header := map[string]string{
		"Webhook-Id":        content.ID,
		"Webhook-Timestamp": timestamp,
		"Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(signature.Sum(nil)),
	}
	answer, err := e.client.Send(ctx, remote.Request{Method: http.MethodPost, URL: e.settings.URL, Header: header, Body: body})
	if err != nil {
		return fmt.Errorf("calling the webhook: %w", err)
	}
	if answer.IsSuccess() {
		return nil
	}
	status, remedy := answer.Status, ""
	if status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
		remedy = "Check the sink's url, and that the receiver has the same secret."
	}
	return answer.Failure(fmt.Errorf("the answer from the webhook is %d %s", status, http.StatusText(status)), remedy)
}

// signingKey returns the secret's bytes or, if it starts with whsec_, what the rest encodes.
func (e endpoint) signingKey() ([]byte, error) {
	secret, err := remote.Secret(e.settings.Secret())
	if err != nil {
		return nil, err
	}
	encoded, isEncoded := strings.CutPrefix(secret, "whsec_")
	if !isEncoded {
		return []byte(secret), nil
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		cause := errors.New("the secret starts with whsec_, but the rest is not base64")
		return nil, &notify.Failure{Cause: cause, Remedy: "Copy the secret again."}
	}
	return key, nil
}
