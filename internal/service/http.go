package service

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/VictoriaMetrics/metrics"
)

var errStarting = errors.New("starting")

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
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		p.Env.Metrics.WritePrometheus(w)
		metrics.WriteProcessMetrics(w)
	})
	p.Env.Metrics.NewGauge("auditsift_ready", func() float64 {
		if p.readiness() != nil {
			return 0
		}
		return 1
	})
	for _, stage := range p.Services {
		for pattern, route := range stage.Routes {
			mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
				if !p.started.Load() {
					WriteError(w, http.StatusServiceUnavailable, errStarting)
					return
				}
				route(w, r)
			})
		}
	}
	return mux
}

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

// WriteError answers {"error":"…"}.
func WriteError(w http.ResponseWriter, status int, err error) {
	WriteJSON(w, status, map[string]string{"error": err.Error()})
}

// WriteJSON always gives the length, which Firehose insists on.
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
