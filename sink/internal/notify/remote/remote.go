// Package remote makes the integrations' HTTP calls. It tells a call that surely did
// nothing from a call that may have taken effect. Start reading at [Client.Send].
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// Client makes one sink's calls.
type Client struct {
	http    *http.Client
	timeout time.Duration
}

// NewClient returns a client with the sink's timeout. The client follows no redirect,
// because a redirect would turn a POST into a GET, usually of a login page.
func NewClient(options notify.Options) Client {
	stopAtRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return Client{&http.Client{Transport: options.Transport, CheckRedirect: stopAtRedirect}, options.Sink.CallTimeout()}
}

// Request is a call with a JSON body, or with no body.
type Request struct {
	Method, URL string
	Header      map[string]string
	Body        []byte
}

// Answer is a response whose body has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send makes a call, and returns the answer whatever its status. Its errors leave out
// the address, because a webhook's address is a secret.
func (c Client) Send(ctx context.Context, r Request) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := r.toHTTP(ctx)
	if err != nil {
		return Answer{}, err
	}
	response, err := c.http.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return Answer{}, &notify.Failure{Cause: urlErr.Err, Unsure: connected.Load()}
	}
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	const maxAnswerBytes = 8 << 20
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return Answer{}, &notify.Failure{Cause: fmt.Errorf("reading the answer: %w", err), Unsure: true}
	}
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

func (r Request) toHTTP(ctx context.Context) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, &notify.Failure{Cause: errors.New("the address is not a URL"), Remedy: "Correct the address."}
	}
	// A kept connection that the server has since dropped would fail in a way that
	// cannot be told from a lost answer.
	request.Close = true
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json; charset=utf-8")
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "auditsift")
	for name, value := range r.Header {
		request.Header.Set(name, value)
	}
	return request, nil
}

// IsSuccess reports whether the status is 2xx.
func (a Answer) IsSuccess() bool { return a.Status/100 == 2 }

// IsRedirect reports whether the status is 3xx.
func (a Answer) IsRedirect() bool { return a.Status/100 == 3 }

// Failure returns the answer as an error. Pass a remedy only if a person must act.
//
// A 503 turns a request away. Any other 5xx, or a 2xx that makes no sense, can come
// after the work was done, so such a failure is unsure.
func (a Answer) Failure(cause error, remedy string) *notify.Failure {
	unsure := a.IsSuccess() || a.Status/100 == 5 && a.Status != http.StatusServiceUnavailable
	return &notify.Failure{Cause: cause, Remedy: remedy, Status: a.Status, Unsure: unsure, RetryAfter: a.retryAfter()}
}

// retryAfter reads the Retry-After header, which holds either seconds or a date.
func (a Answer) retryAfter() time.Duration {
	const longest = time.Hour
	header := a.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longest)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date), longest)
	}
	return 0
}

// JSON encodes a body. It panics on a type that JSON cannot hold.
func JSON[T any](payload T) []byte {
	body, err := json.Marshal(payload)
	if err != nil {
		panic(err)
	}
	return body
}

// Secret reads a credential. If that fails, the error carries a remedy, since a person must
// act.
func Secret(place config.Secret) (string, error) {
	secret, err := place.Read()
	if err != nil {
		return "", &notify.Failure{Cause: err, Remedy: "Put the secret where the config says it is."}
	}
	return secret, nil
}
