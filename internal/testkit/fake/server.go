// Package fake holds local Jira and Slack servers for tests. They refuse what the
// real services refuse, and fail the test when a request breaks the service's rules.
//
// Start reading at [NewJira] and [NewSlack]. A [Mishap] injects a fault, and a [Network]
// runs the servers without sockets.
package fake

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// Mishap is an injected fault. It answers a request in the server's place. It can call serve
// first, so that the request takes effect all the same.
type Mishap func(w http.ResponseWriter, serve func())

// Refuse answers with a status, and does not act on the request. header holds pairs of a name
// and a value.
func Refuse(status int, body string, header ...string) Mishap {
	return func(w http.ResponseWriter, _ func()) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		http.Error(w, body, status)
	}
}

// HangUp acts on the request, and drops the connection instead of answering.
func HangUp(_ http.ResponseWriter, serve func()) {
	serve()
	panic(http.ErrAbortHandler)
}

// Stall acts on the request, and answers too late for a client with this timeout.
func Stall(timeout time.Duration) Mishap {
	return func(w http.ResponseWriter, serve func()) {
		serve()
		time.Sleep(timeout + timeout/5)
		w.WriteHeader(http.StatusGatewayTimeout)
	}
}

// server is what the fake Jira and the fake Slack share. Its mutex is held while a route runs,
// and so guards their state too.
type server struct {
	*httptest.Server
	t      testing.TB
	mutex  sync.Mutex
	outage Mishap
	chance func() Mishap
	// mishaps holds what Next has queued, by the last segment of the path.
	mishaps map[string][]Mishap
}

// launcher starts an HTTP server, either on a loopback port or on a [Network].
type launcher func(http.Handler) *httptest.Server

// start serves the routes until the test ends.
func (s *server) start(t testing.TB, launch launcher, routes map[string]http.HandlerFunc) {
	s.t = t
	s.mishaps = map[string][]Mishap{}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.violation(w, http.StatusNotFound, "no route "+r.Method+" "+r.URL.Path)
	})
	for pattern, route := range routes {
		mux.HandleFunc(pattern, route)
	}
	s.Server = launch(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handle(w, r, mux) }))
	t.Cleanup(s.Close)
}

func (s *server) handle(w http.ResponseWriter, r *http.Request, routes http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // A client that is killed in mid-request has broken no rule.
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.Method != http.MethodGet && !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		s.violation(w, http.StatusUnsupportedMediaType, "no JSON in "+r.Method+" "+r.URL.Path)
		return
	}
	serve := func(w http.ResponseWriter) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		routes.ServeHTTP(w, r)
	}
	mishap := s.takeMishap(r)
	if mishap == nil {
		serve(w)
		return
	}
	mishap(w, func() { serve(httptest.NewRecorder()) })
}

// takeMishap returns the fault to inject for a request, or nil.
func (s *server) takeMishap(r *http.Request) Mishap {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	lastSegment := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
	queued := s.mishaps[lastSegment]
	switch {
	case s.outage != nil:
		return s.outage
	case len(queued) > 0 && r.Method != http.MethodGet:
		s.mishaps[lastSegment] = queued[1:]
		return queued[0]
	case s.chance != nil:
		return s.chance()
	}
	return nil
}

// SetOutage answers every request with a mishap, until it is set to nil.
func (s *server) SetOutage(mishap Mishap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.outage = mishap
}

// SetChance has the server call draw for each request, never twice at once. draw returns the
// mishap for that request, or nil for none.
func (s *server) SetChance(draw func() Mishap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.chance = draw
}

// Next queues mishaps for the next writes to the route whose path ends in the given segment.
// Each mishap answers one request.
func (s *server) Next(segment string, mishaps ...Mishap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.mishaps[segment] = append(s.mishaps[segment], mishaps...)
}

// violation fails the test, and refuses the request.
func (s *server) violation(w http.ResponseWriter, status int, what string) {
	s.t.Errorf("a request broke the service's rules: %s", what)
	http.Error(w, what, status)
}

// secretFile writes a secret to a temporary file, and returns the path.
func (s *server) secretFile(secret string) string {
	path := filepath.Join(s.t.TempDir(), "secret")
	expect.OK(s.t, os.WriteFile(path, []byte(secret+"\n"), 0o600))
	return path
}

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // An error means that the client has gone.
}

func decodeStrictly[T any](r *http.Request, into *T) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
