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

	"github.com/auditsift/auditsift/internal/config"
)

// Failure is a call that did not succeed. Any other error from a notifier means
// that nothing was sent.
type Failure struct {
	Cause error
	// Unsure is set if the other side may have acted on the call all the same.
	Unsure bool
	// RetryAfter is how long the other side asked to be left alone.
	RetryAfter time.Duration
	// Remedy is set for a refusal that will stand until someone acts.
	Remedy string
	// Status is that of the answer, if there was one.
	Status int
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

// Request is a call with a JSON body, or none.
type Request struct {
	Method, URL string
	Header      map[string]string
	Body        []byte
	Timeout     time.Duration
}

// JSON encodes a body. It panics on a type that JSON cannot hold.
func JSON[T any](payload T) []byte {
	body, err := json.Marshal(payload)
	if err != nil {
		panic(err)
	}
	return body
}

// Secret reads a credential, and words a failure as one that someone must mend.
func Secret(place config.Secret) (string, error) {
	secret, err := place.Read()
	if err != nil {
		return "", &Failure{Cause: err, Remedy: "Put the secret where the config says it is."}
	}
	return secret, nil
}

// Send makes the call. Its errors leave out the address, which for a webhook is the secret.
func (r Request) Send(ctx context.Context) (Answer, error) {
	var connected atomic.Bool
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return Answer{}, &Failure{Cause: errors.New("the address is not a URL"), Remedy: "Correct the address."}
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
	response, err := client.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return Answer{}, &Failure{Cause: urlErr.Err, Unsure: connected.Load()}
	}
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	const longestAnswer = 8 << 20
	answer := Answer{Status: response.StatusCode, Header: response.Header}
	if answer.Body, err = io.ReadAll(io.LimitReader(response.Body, longestAnswer)); err != nil {
		return Answer{}, &Failure{Cause: fmt.Errorf("reading the answer: %w", err), Unsure: true}
	}
	return answer, nil
}

// Failure is the answer as an error. A 503 turns a request away; any other 5xx,
// or a 2xx that makes no sense, can come after the work was done.
func (a Answer) Failure(cause error, remedy string) *Failure {
	const longestPause = time.Hour
	failure := &Failure{Cause: cause, Remedy: remedy, Status: a.Status, Unsure: a.Status/100 == 2 || a.Status/100 == 5 && a.Status != http.StatusServiceUnavailable}
	after := a.Header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(after, 10, 32); err == nil {
		failure.RetryAfter = min(time.Duration(seconds)*time.Second, longestPause)
	} else if date, err := http.ParseTime(after); err == nil {
		failure.RetryAfter = min(time.Until(date), longestPause)
	}
	return failure
}
