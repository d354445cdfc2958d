package service

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"

	"github.com/VictoriaMetrics/metrics"
)

var errStarting = errors.New("starting")

var clusterLabel = regexp.MustCompile(`[{,] *cluster="`)

func (p *Process) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := p.readiness(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /metrics", p.serveMetrics)
	p.Env.Metrics.NewGauge("auditsift_ready", func() float64 {
		if p.readiness() != nil {
			return 0
		}
		return 1
	})
	for _, stage := range p.Services {
		for pattern, route := range stage.Routes {
			mux.HandleFunc(pattern, p.guard(stage, route))
		}
	}
	return mux
}

// serveMetrics hides the names of clusters from a caller who may not read. It leaves out
// every series with a cluster label, so that a new series is guarded from the start.
func (p *Process) serveMetrics(w http.ResponseWriter, r *http.Request) {
	var all bytes.Buffer
	p.Env.Metrics.WritePrometheus(&all)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	mayRead := p.Policy.MayRead(r)
	for series := range bytes.Lines(all.Bytes()) {
		if mayRead || !clusterLabel.Match(series) {
			_, _ = w.Write(series) // The client has gone, and there is nobody to tell.
		}
	}
	metrics.WriteProcessMetrics(w)
}

// guard wraps a route so that it runs only for a caller that the policy admits, and only
// once every stage is ready.
func (p *Process) guard(stage Service, route http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller, status, err := p.Policy.Admit(r)
		if err != nil {
			p.Env.Metrics.GetOrCreateCounter(fmt.Sprintf(`auditsift_auth_refused_total{code="%d"}`, status)).Inc()
		} else if !p.started.Load() {
			status = http.StatusServiceUnavailable
			err = errStarting
		}
		if status == http.StatusUnauthorized && p.Policy.Keyring.HasCredentials() {
			// This makes a browser ask for the token.
			w.Header().Set("WWW-Authenticate", `Basic realm="auditsift", charset="UTF-8"`)
		}
		switch {
		case err == nil:
			route(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller.Name)))
		case stage.Refuse != nil:
			stage.Refuse(w, r, status, err)
		default:
			WriteError(w, status, err)
		}
	}
}

type callerKey struct{}

// CallerName returns the name of the credential or of the proxy's user that made a request.
// It returns "" if the server asks for no credential.
func CallerName(r *http.Request) string {
	name, _ := r.Context().Value(callerKey{}).(string)
	return name
}

// URL is where the process serves HTTP.
func (p *Process) URL() string {
	if p.Policy.TLS != nil {
		return "https://" + p.Listener.Addr().String()
	}
	return "http://" + p.Listener.Addr().String()
}

// readiness returns nil if the process is ready, and otherwise the reason that it is not.
func (p *Process) readiness() error {
	if p.draining.Load() {
		return errors.New("stopping")
	}
	if err := p.Env.Bus.CheckConnected(); err != nil {
		return err
	}
	if !p.started.Load() {
		return errStarting
	}
	return nil
}

// WriteError answers with a status and the body {"error":"…"}.
func WriteError(w http.ResponseWriter, status int, err error) {
	WriteJSON(w, status, map[string]string{"error": err.Error()})
}

// WriteJSON answers with a status and a JSON body. It always sets Content-Length, which Amazon Data Firehose requires.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	content, err := json.Marshal(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(content)+1))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(content, '\n')) // The client has gone, and there is nobody to tell.
}
