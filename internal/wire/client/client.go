// Package client calls a running server's HTTP API. Start at [Client], which has a method
// for each route. transport.go makes the calls, and words their failures for a user.
package client

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Client calls the API of auditsift serve or auditsift notify.
type Client struct {
	// Address is the server's URL. With no scheme, it is https if CA is set, and otherwise http.
	Address string
	// TokenFile is a file whose first line is a token. By default, no token is sent.
	TokenFile string
	// CA is a PEM file with the authority that signed the server's certificate. The default is the system's authorities.
	CA string
}

// Server returns a client for the server at an address. The client sends no token.
func Server(address string) *Client { return &Client{Address: address} }

// Filter narrows a list. Empty fields allow everything.
type Filter struct{ Cluster, Detector, Problem string }

func (f Filter) query() url.Values {
	return url.Values{"cluster": {f.Cluster}, "detector": {f.Detector}, "problem": {f.Problem}}
}

// Findings returns every page of /v1/findings.
func (c *Client) Findings(ctx context.Context, filter Filter) ([]*auditsiftv1.Finding, error) {
	return listAll[auditsiftv1.Finding](ctx, c, "findings", filter.query())
}

// Problems returns every page of /v1/problems.
func (c *Client) Problems(ctx context.Context, filter Filter) ([]*auditsiftv1.Problem, error) {
	return listAll[auditsiftv1.Problem](ctx, c, "problems", filter.query())
}

// Clusters returns every page of /v1/clusters.
func (c *Client) Clusters(ctx context.Context) ([]*auditsiftv1.Cluster, error) {
	return listAll[auditsiftv1.Cluster](ctx, c, "clusters", url.Values{})
}

// Mutes returns the mutes that have not expired.
func (c *Client) Mutes(ctx context.Context) ([]*auditsiftv1.Mute, error) {
	return listAll[auditsiftv1.Mute](ctx, c, "mutes", url.Values{})
}

// Status returns /v1/status.
func (c *Client) Status(ctx context.Context) (*auditsiftv1.Status, error) {
	return decodeAnswer[auditsiftv1.Status](c.call(ctx, http.MethodGet, "/v1/status", nil))
}

// File asks the server to file a problem now, and returns the problem.
func (c *Client) File(ctx context.Context, id string) (*auditsiftv1.Problem, error) {
	return decodeAnswer[auditsiftv1.Problem](c.call(ctx, http.MethodPost, "/v1/problems/"+url.PathEscape(id)+"/file", nil))
}

// Link makes an existing ticket in a sink the ticket of a problem, and returns the problem.
func (c *Client) Link(ctx context.Context, id, sink, key string) (*auditsiftv1.Problem, error) {
	body, err := json.Marshal(map[string]string{"sink": sink, "key": key})
	if err != nil {
		return nil, err
	}
	return decodeAnswer[auditsiftv1.Problem](c.call(ctx, http.MethodPost, "/v1/problems/"+url.PathEscape(id)+"/link", body))
}

// Mute stores a mute, and returns it with its id.
func (c *Client) Mute(ctx context.Context, mute *auditsiftv1.Mute) (*auditsiftv1.Mute, error) {
	return decodeAnswer[auditsiftv1.Mute](c.call(ctx, http.MethodPost, "/v1/mutes", wire.MarshalJSON(mute)))
}

// Unmute ends a mute.
func (c *Client) Unmute(ctx context.Context, id string) error {
	_, err := c.call(ctx, http.MethodDelete, "/v1/mutes/"+url.PathEscape(id), nil)
	return err
}

// Forget removes what the server has stored of a detector.
func (c *Client) Forget(ctx context.Context, detector string) error {
	_, err := c.call(ctx, http.MethodDelete, "/v1/detectors/"+url.PathEscape(detector), nil)
	return err
}

func decodeAnswer[T any, M wire.Message[T]](answer []byte, err error) (M, error) {
	if err != nil {
		return nil, err
	}
	return wire.DecodeJSON[T, M](answer)
}

// listAll fetches every page of /v1/<name>. A page has its items under name, and the
// cursor of the following page under "next".
func listAll[T any, M wire.Message[T]](ctx context.Context, c *Client, name string, query url.Values) (all []M, err error) {
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	for {
		var page map[string]json.RawMessage
		var items []json.RawMessage
		answer, err := c.call(ctx, http.MethodGet, "/v1/"+name+"?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(answer, &page) != nil || json.Unmarshal(page[name], &items) != nil {
			return nil, fmt.Errorf("the answer from %s has no list of %s", c.Address, name)
		}
		for _, item := range items {
			message, err := wire.DecodeJSON[T, M](item)
			if err != nil {
				return nil, err
			}
			all = append(all, message)
		}
		var next string
		_ = json.Unmarshal(page["next"], &next) // The last page has no cursor.
		if next == "" {
			return all, nil
		}
		query.Set("next", next)
	}
}
