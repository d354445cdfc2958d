// Package remote makes the notifiers' HTTP calls, and tells a call that surely
// did nothing from one that may have taken effect.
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
)

// Timeout bounds one call.
const Timeout = 20 * time.Second

// Failure is a call that did not succeed. Any other error from a notifier means
// that nothing was sent.
type Failure struct {
	Cause error
	// Unsure is set if the other side may have acted on the call all the same.
	Unsure bool
	// RetryAfter is how long the other side asked to be left alone.
	RetryAfter time.Duration
}

func (f *Failure) Error() string { return f.Cause.Error() }
func (f *Failure) Unwrap() error { return f.Cause }

// Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// A redirect would turn the POST into a GET, usually of a login page.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Post sends JSON. Its errors leave out the address, which for a webhook is the secret.
func Post[T any](ctx context.Context, address, authorization string, payload T) (Answer, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return Answer{}, err
	}
	var connected atomic.Bool
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return Answer{}, errors.New("the address is not a URL")
	}
	// A kept connection that the server has since dropped would fail in a way that
	// cannot be told from a lost answer.
	request.Close = true
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "auditsift")
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := client.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return Answer{}, &Failure{Cause: urlErr.Err, Unsure: connected.Load()}
	}
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	const longestAnswer = 1 << 20
	answer := Answer{Status: response.StatusCode, Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, longestAnswer)); err != nil {
		return Answer{}, &Failure{Cause: fmt.Errorf("reading the answer: %w", err), Unsure: true}
	}
	return answer, nil
}

// Failure is the answer as an error. A 503 turns a request away; any other 5xx,
// or a 2xx that makes no sense, can come after the work was done.
func (a Answer) Failure(cause error) *Failure {
	const longestPause = time.Hour
	failure := &Failure{Cause: cause, Unsure: a.Status/100 == 2 || a.Status/100 == 5 && a.Status != http.StatusServiceUnavailable}
	after := a.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(after, 10, 32); err == nil {
		failure.RetryAfter = min(time.Duration(seconds)*time.Second, longestPause)
	} else if date, err := http.ParseTime(after); err == nil {
		failure.RetryAfter = min(time.Until(date), longestPause)
	}
	return failure
}
