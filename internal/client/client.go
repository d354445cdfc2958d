// Package client reads a running server's HTTP API.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/wirejson"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Server is the address of `serve` or `notify`, with or without its scheme.
type Server string

// Filter narrows a list. Empty fields allow everything.
type Filter struct{ Cluster, Detector, Problem string }

func (f Filter) query() url.Values {
	return url.Values{"cluster": {f.Cluster}, "detector": {f.Detector}, "problem": {f.Problem}}
}

// Findings returns every page of /v1/findings.
func (s Server) Findings(ctx context.Context, filter Filter) ([]*auditsiftv1.Finding, error) {
	return list[auditsiftv1.Finding](ctx, s, "findings", filter.query())
}

// Problems returns every page of /v1/problems.
func (s Server) Problems(ctx context.Context, filter Filter) ([]*auditsiftv1.Problem, error) {
	return list[auditsiftv1.Problem](ctx, s, "problems", filter.query())
}

// Clusters returns every page of /v1/clusters.
func (s Server) Clusters(ctx context.Context) ([]*auditsiftv1.Cluster, error) {
	return list[auditsiftv1.Cluster](ctx, s, "clusters", url.Values{})
}

func list[T any, M wirejson.Message[T]](ctx context.Context, server Server, name string, query url.Values) (all []M, err error) {
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	for {
		var page map[string]json.RawMessage
		var items []json.RawMessage
		if err := server.get(ctx, "/v1/"+name+"?"+query.Encode(), &page); err != nil {
			return nil, fmt.Errorf("cannot get %s from %s (is auditsift serve or notify running there?): %w", name, server, err)
		}
		if json.Unmarshal(page[name], &items) != nil {
			return nil, fmt.Errorf("the answer from %s has no list of %s", server, name)
		}
		for _, item := range items {
			message, err := wirejson.Decode[T, M](item)
			if err != nil {
				return nil, err
			}
			all = append(all, message)
		}
		var next string
		if _ = json.Unmarshal(page["next"], &next); next == "" { // The last page has none.
			return all, nil
		}
		query.Set("next", next)
	}
}

func (s Server) get(ctx context.Context, path string, page *map[string]json.RawMessage) error {
	address := strings.TrimRight(string(s), "/")
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(page)
}
