// Package client calls a running server's HTTP API.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Client calls `serve` or `notify`.
type Client struct {
	// Address can leave out its scheme.
	Address string
	// TokenFile and CA are files, and can be empty.
	TokenFile, CA string
}

// Server returns a client that has no credential.
func Server(address string) *Client { return &Client{Address: address} }

// Filter narrows a list. Empty fields allow everything.
type Filter struct{ Cluster, Detector, Problem string }

func (f Filter) query() url.Values {
	return url.Values{"cluster": {f.Cluster}, "detector": {f.Detector}, "problem": {f.Problem}}
}

// Findings returns every page of /v1/findings.
func (s *Client) Findings(ctx context.Context, filter Filter) ([]*auditsiftv1.Finding, error) {
	return list[auditsiftv1.Finding](ctx, s, "findings", filter.query())
}

// Problems returns every page of /v1/problems.
func (s *Client) Problems(ctx context.Context, filter Filter) ([]*auditsiftv1.Problem, error) {
	return list[auditsiftv1.Problem](ctx, s, "problems", filter.query())
}

// Clusters returns every page of /v1/clusters.
func (s *Client) Clusters(ctx context.Context) ([]*auditsiftv1.Cluster, error) {
	return list[auditsiftv1.Cluster](ctx, s, "clusters", url.Values{})
}

// Mutes returns those that have not expired.
func (s *Client) Mutes(ctx context.Context) ([]*auditsiftv1.Mute, error) {
	return list[auditsiftv1.Mute](ctx, s, "mutes", url.Values{})
}

// Status returns /v1/status.
func (s *Client) Status(ctx context.Context) (*auditsiftv1.Status, error) {
	return one[auditsiftv1.Status](s.call(ctx, http.MethodGet, "/v1/status", nil))
}

// File has a problem filed now, and returns it.
func (s *Client) File(ctx context.Context, id string) (*auditsiftv1.Problem, error) {
	return one[auditsiftv1.Problem](s.call(ctx, http.MethodPost, "/v1/problems/"+url.PathEscape(id)+"/file", nil))
}

// Link makes a ticket a problem's own, and returns the problem.
func (s *Client) Link(ctx context.Context, id, sink, key string) (*auditsiftv1.Problem, error) {
	body, err := json.Marshal(map[string]string{"sink": sink, "key": key})
	if err != nil {
		return nil, err
	}
	return one[auditsiftv1.Problem](s.call(ctx, http.MethodPost, "/v1/problems/"+url.PathEscape(id)+"/link", body))
}

// Mute stores a mute, and returns it with its id.
func (s *Client) Mute(ctx context.Context, mute *auditsiftv1.Mute) (*auditsiftv1.Mute, error) {
	return one[auditsiftv1.Mute](s.call(ctx, http.MethodPost, "/v1/mutes", wire.MarshalJSON(mute)))
}

// Unmute ends a mute.
func (s *Client) Unmute(ctx context.Context, id string) error {
	_, err := s.call(ctx, http.MethodDelete, "/v1/mutes/"+url.PathEscape(id), nil)
	return err
}

// Forget removes what the server has stored of a detector.
func (s *Client) Forget(ctx context.Context, detector string) error {
	_, err := s.call(ctx, http.MethodDelete, "/v1/detectors/"+url.PathEscape(detector), nil)
	return err
}

func one[T any, M wire.Message[T]](answer []byte, err error) (M, error) {
	if err != nil {
		return nil, err
	}
	return wire.DecodeJSON[T, M](answer)
}

func list[T any, M wire.Message[T]](ctx context.Context, server *Client, name string, query url.Values) (all []M, err error) {
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	for {
		var page map[string]json.RawMessage
		var items []json.RawMessage
		answer, err := server.call(ctx, http.MethodGet, "/v1/"+name+"?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(answer, &page) != nil || json.Unmarshal(page[name], &items) != nil {
			return nil, fmt.Errorf("the answer from %s has no list of %s", server.Address, name)
		}
		for _, item := range items {
			message, err := wire.DecodeJSON[T, M](item)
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

// call returns the body of a 200. A server's refusal comes back in its own words.
func (s *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	address := strings.TrimRight(s.Address, "/")
	if !strings.Contains(address, "://") && s.CA != "" {
		address = "https://" + address
	} else if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	unreachable := func(cause error) error {
		return fmt.Errorf("cannot call %s (is auditsift serve or notify running there?): %w", s.Address, cause)
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address+path, bytes.NewReader(body))
	if err != nil {
		return nil, unreachable(err)
	}
	web, err := s.httpClient()
	if err := errors.Join(err, s.authorize(request)); err != nil {
		return nil, err
	}
	response, err := web.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("cannot trust %s (does --ca name its authority?): %w", s.Address, untrusted)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil {
		return nil, unreachable(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	var refusal struct{ Error string }
	switch {
	case err != nil:
		return nil, unreachable(err)
	case response.StatusCode == http.StatusOK && json.Valid(answer):
		return answer, nil
	case response.StatusCode == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s needs a token that it knows; give one with --token-file", s.Address)
	case json.Unmarshal(answer, &refusal) == nil && refusal.Error != "":
		return nil, errors.New(refusal.Error)
	}
	return nil, unreachable(fmt.Errorf("it answered %s, and not as auditsift does", response.Status))
}
