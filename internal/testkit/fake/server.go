// Package fake holds local Jira and Slack servers for tests. They refuse what
// the real services refuse, and fail the test when they have to.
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

// Mishap answers a request in the server's place. It can call serve first, to
// have the request take effect all the same.
type Mishap func(w http.ResponseWriter, serve func())

// Refuse answers a status without acting on the request.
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

type server struct {
	*httptest.Server
	t       testing.TB
	mutex   sync.Mutex
	outage  Mishap
	chance  func() Mishap
	mishaps map[string][]Mishap
}

func (s *server) start(t testing.TB, routes map[string]http.HandlerFunc) {
	s.t, s.mishaps = t, map[string][]Mishap{}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.violation(w, http.StatusNotFound, "no route "+r.Method+" "+r.URL.Path)
	})
	for pattern, route := range routes {
		mux.HandleFunc(pattern, route)
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A client that is killed in mid-request has broken no rule.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		if r.Body = io.NopCloser(bytes.NewReader(body)); r.Method != http.MethodGet && !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
			s.violation(w, http.StatusUnsupportedMediaType, "no JSON in "+r.Method+" "+r.URL.Path)
			return
		}
		route := func(w http.ResponseWriter, r *http.Request) {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			mux.ServeHTTP(w, r)
		}
		s.mutex.Lock()
		mishap, last := s.outage, r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]
		if queued := s.mishaps[last]; mishap == nil && len(queued) > 0 && r.Method != http.MethodGet {
			mishap, s.mishaps[last] = queued[0], queued[1:]
		}
		if mishap == nil && s.chance != nil {
			mishap = s.chance()
		}
		if s.mutex.Unlock(); mishap == nil {
			route(w, r)
			return
		}
		mishap(w, func() { route(httptest.NewRecorder(), r) })
	}))
	t.Cleanup(s.Close)
}

// SetOutage answers every request with a mishap, until it is set to nil.
func (s *server) SetOutage(mishap Mishap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.outage = mishap
}

// SetChance asks draw, one call at a time, what befalls each request. It can give nil.
func (s *server) SetChance(draw func() Mishap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.chance = draw
}

// Next queues mishaps for the writes to the route whose path ends in the given step.
func (s *server) Next(step string, mishaps ...Mishap) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.mishaps[step] = append(s.mishaps[step], mishaps...)
}

func (s *server) violation(w http.ResponseWriter, status int, what string) {
	s.t.Errorf("a request broke the service's rules: %s", what)
	http.Error(w, what, status)
}

func (s *server) secretFile(secret string) string {
	path := filepath.Join(s.t.TempDir(), "secret")
	expect.OK(s.t, os.WriteFile(path, []byte(secret+"\n"), 0o600))
	return path
}

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}

func decodeStrictly[T any](r *http.Request, into *T) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
