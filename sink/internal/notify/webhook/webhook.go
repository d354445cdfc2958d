// Package webhook posts news as JSON, signed as Standard Webhooks describes.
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
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// Sink returns a sink that posts to one address.
func Sink(settings config.Sink) delivery.Sink {
	return delivery.Sink{Sink: settings, Notifier: endpoint{settings}}
}

type endpoint struct{ config.Sink }

type event struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Text     string          `json:"text"`
	Problem  json.RawMessage `json:"problem,omitempty"`
	Findings json.RawMessage `json:"findings,omitempty"`
}

// mostFindings keeps a post small in a large fleet. The problem names every cluster.
const mostFindings = 10

func (e endpoint) Create(ctx context.Context, r delivery.Report) (delivery.Receipt, error) {
	return delivery.Receipt{}, e.Update(ctx, delivery.Receipt{}, r)
}

func (e endpoint) Update(ctx context.Context, _ delivery.Receipt, r delivery.Report) error {
	findings := r.Problem.Findings[:min(len(r.Problem.Findings), mostFindings)]
	return e.post(ctx, event{r.News.ID, "problem." + string(r.News.Kind), r.News.Text, wire.MarshalJSON(r.Problem.Problem), wire.MarshalJSONList(findings)})
}

func (e endpoint) Announce(ctx context.Context, id, kind, text string) error {
	return e.post(ctx, event{ID: id, Type: kind, Text: text})
}

func (e endpoint) Check(ctx context.Context) error {
	return e.post(ctx, event{ID: fmt.Sprint("auditsift-ping-", time.Now().UnixNano()), Type: "ping", Text: "auditsift is checking its config."})
}

func (e endpoint) post(ctx context.Context, content event) error {
	secret, err := remote.Secret(e.Webhook.Secret())
	if err != nil {
		return err
	}
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return &remote.Failure{Cause: errors.New("the secret starts with whsec_, but the rest is not base64"), Remedy: "Copy the secret again."}
		}
	}
	body, stamp := remote.JSON(content), strconv.FormatInt(time.Now().Unix(), 10)
	signature := hmac.New(sha256.New, key)
	fmt.Fprintf(signature, "%s.%s.%s", content.ID, stamp, body)
	answer, err := remote.Request{Method: http.MethodPost, URL: e.Webhook.URL, Body: body, Timeout: e.CallTimeout(), Header: map[string]string{
		"Webhook-Id": content.ID, "Webhook-Timestamp": stamp, "Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(signature.Sum(nil)),
	}}.Send(ctx)
	if err != nil {
		return fmt.Errorf("calling the webhook: %w", err)
	}
	remedy := ""
	switch status := answer.Status; {
	case status/100 == 2:
		return nil
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout:
		remedy = "Check the sink's url, and that the receiver has the same secret."
	}
	return answer.Failure(fmt.Errorf("the answer from the webhook is %d %s", answer.Status, http.StatusText(answer.Status)), remedy)
}
