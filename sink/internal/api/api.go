// Package api serves problems over HTTP, and carries out what people ask for: filing,
// linking, muting and forgetting. Start reading at [Routes].
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/health"
)

// server holds what the handlers need.
type server struct {
	dispatcher *delivery.Dispatcher
	monitor    *health.Monitor
	format     PreviewFormat
}

// Routes returns every route under /v1, except those of the intake.
func Routes(dispatcher *delivery.Dispatcher, monitor *health.Monitor, format PreviewFormat) map[string]http.HandlerFunc {
	s := server{dispatcher, monitor, format}
	return map[string]http.HandlerFunc{
		"GET /v1/findings":              s.listFindings,
		"GET /v1/problems":              s.listProblems,
		"GET /v1/problems/{id}/preview": s.preview,
		"GET /v1/clusters":              s.listClusters,
		"GET /v1/mutes":                 s.listMutes,
		"GET /v1/status":                s.status,
		"POST /v1/problems/{id}/file":   action(s.file),
		"POST /v1/problems/{id}/link":   action(s.link),
		"POST /v1/mutes":                action(s.addMute),
		"DELETE /v1/mutes/{id}":         action(s.removeMute),
		"DELETE /v1/detectors/{name}":   action(s.forgetDetector),
	}
}

func (s server) listFindings(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	all := s.dispatcher.View.Fleet().Findings
	// An outage has findings of its own, which replace the findings that the outage takes in.
	if id := query.Get("problem"); id != "" {
		if p, err := s.dispatcher.Problem(id); err == nil {
			all = p.Findings
		}
	}
	findings := slices.DeleteFunc(slices.Clone(all), func(f *auditsiftv1.Finding) bool {
		return !matchesFilters(query, f.Fingerprint, f.Detector, f.Cluster)
	})
	writePage(w, query, "findings", findings, func(f *auditsiftv1.Finding) string {
		return sortKey(f.Severity, f.Detector, f.Component, f.Cluster, f.Id)
	})
}

func (s server) listProblems(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var problems []*auditsiftv1.Problem
	for _, p := range s.dispatcher.Problems() {
		if len(p.Findings) > 0 && matchesFilters(query, p.Id, p.Detector, p.Clusters...) {
			problems = append(problems, p.Problem.Problem)
		}
	}
	writePage(w, query, "problems", problems, func(p *auditsiftv1.Problem) string {
		return sortKey(p.Severity, p.Detector, p.Component, p.Id)
	})
}

func (s server) listClusters(w http.ResponseWriter, r *http.Request) {
	writePage(w, r.URL.Query(), "clusters", slices.Clone(s.dispatcher.View.Clusters()), (*auditsiftv1.Cluster).GetName)
}

func (s server) listMutes(w http.ResponseWriter, _ *http.Request) {
	service.WriteJSON(w, http.StatusOK, map[string]json.RawMessage{"mutes": wire.MarshalJSONList(s.dispatcher.ActiveMutes())})
}

func (s server) status(w http.ResponseWriter, r *http.Request) {
	respond(w, wire.MarshalJSON(s.monitor.Status(r.Context())), nil)
}

// matchesFilters reports whether an item passes the query's problem, detector and cluster filters.
func matchesFilters(query url.Values, problemID, detector string, clusters ...string) bool {
	allows := func(parameter string, values ...string) bool {
		return query.Get(parameter) == "" || slices.Contains(values, query.Get(parameter))
	}
	return allows("problem", problemID) && allows("detector", detector) && allows("cluster", clusters...)
}

// respond writes the answer, or else the error. An error that is not the request's
// fault can only have come from the broker.
func respond(w http.ResponseWriter, answer json.RawMessage, err error) {
	if refusal, ok := errors.AsType[delivery.RequestError](err); ok {
		service.WriteError(w, refusal.Status, err)
	} else if err != nil {
		service.WriteError(w, http.StatusServiceUnavailable, fmt.Errorf("the broker did not store it: %w", err))
	} else {
		service.WriteJSON(w, http.StatusOK, answer)
	}
}
