// Package api serves problems over HTTP, and takes orders on them.
package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/health"
)

const defaultLimit, maxLimit = 100, 1000

// Routes returns everything under /v1 but the intake.
func Routes(desk *delivery.Desk, monitor *health.Monitor) map[string]http.HandlerFunc {
	routes := map[string]http.HandlerFunc{
		"GET /v1/findings": func(w http.ResponseWriter, r *http.Request) {
			query, all := r.URL.Query(), desk.View.Fleet().Findings
			// An outage has findings of its own, which stand for those that it takes in.
			if id := query.Get("problem"); id != "" {
				if c, err := desk.Case(id); err == nil {
					all = c.Findings
				}
			}
			findings := slices.DeleteFunc(slices.Clone(all), func(f *auditsiftv1.Finding) bool { return !selects(query, f.Fingerprint, f.Detector, f.Cluster) })
			page(w, query, "findings", findings, func(f *auditsiftv1.Finding) string {
				return sortKey(f.Severity, f.Detector, f.Component, f.Cluster, f.Id)
			})
		},
		"GET /v1/problems": func(w http.ResponseWriter, r *http.Request) {
			var problems []*auditsiftv1.Problem
			query := r.URL.Query()
			for _, c := range desk.Cases() {
				if len(c.Findings) > 0 && selects(query, c.Id, c.Detector, c.Clusters...) {
					problems = append(problems, c.Problem.Problem)
				}
			}
			page(w, query, "problems", problems, func(p *auditsiftv1.Problem) string { return sortKey(p.Severity, p.Detector, p.Component, p.Id) })
		},
		"GET /v1/problems/{id}/preview": func(w http.ResponseWriter, r *http.Request) {
			if c, err := desk.Case(r.PathValue("id")); err != nil {
				respond(w, nil, err)
			} else {
				respond(w, preview(c), nil)
			}
		},
		"GET /v1/clusters": func(w http.ResponseWriter, r *http.Request) {
			page(w, r.URL.Query(), "clusters", slices.Clone(desk.View.Clusters()), (*auditsiftv1.Cluster).GetName)
		},
		"GET /v1/mutes": func(w http.ResponseWriter, _ *http.Request) {
			service.WriteJSON(w, http.StatusOK, map[string]json.RawMessage{"mutes": wire.MarshalJSONList(desk.ActiveMutes())})
		},
		"GET /v1/status": func(w http.ResponseWriter, r *http.Request) {
			respond(w, wire.MarshalJSON(monitor.Status(r.Context())), nil)
		},
		"DELETE /v1/detectors/{name}": order(func(r *http.Request, _ []byte) (json.RawMessage, error) {
			return json.RawMessage("{}"), monitor.Forget(r.Context(), r.PathValue("name"))
		}),
	}
	maps.Copy(routes, orderRoutes(desk))
	return routes
}

func selects(query url.Values, id, detector string, clusters ...string) bool {
	allows := func(parameter string, values ...string) bool {
		return query.Get(parameter) == "" || slices.Contains(values, query.Get(parameter))
	}
	return allows("problem", id) && allows("detector", detector) && allows("cluster", clusters...)
}

// sortKey leaves counts out: they change between pages, and an item that moved
// would be listed twice or not at all.
func sortKey(severity string, names ...string) string {
	return strconv.Itoa(9-finding.Rank(severity)) + strings.Join(names, "\x00")
}

func page[M proto.Message](w http.ResponseWriter, query url.Values, name string, items []M, key func(M) string) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultLimit)))
	if err != nil || limit < 1 {
		service.WriteError(w, http.StatusBadRequest, fmt.Errorf("limit must be a whole number from 1; a page holds at most %d", maxLimit))
		return
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("next"))
	if err != nil {
		service.WriteError(w, http.StatusBadRequest, errors.New("next must be the value from the previous page"))
		return
	}
	items = slices.DeleteFunc(items, func(item M) bool { return key(item) <= string(after) })
	slices.SortFunc(items, func(a, b M) int { return strings.Compare(key(a), key(b)) })
	shown := items[:min(len(items), limit, maxLimit)]
	body := map[string]json.RawMessage{name: wire.MarshalJSONList(shown)}
	if len(shown) < len(items) {
		body["next"] = strconv.AppendQuote(nil, base64.RawURLEncoding.EncodeToString([]byte(key(shown[len(shown)-1]))))
	}
	service.WriteJSON(w, http.StatusOK, body)
}
