package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/delivery"
)

// order wraps a route that changes something. A browser's request from another
// site is refused, so that a page cannot act for whoever has the dashboard open.
func order(act func(*http.Request, []byte) (json.RawMessage, error)) http.HandlerFunc {
	const longestBody = 64 << 10
	return func(w http.ResponseWriter, r *http.Request) {
		if err := new(http.CrossOriginProtection).Check(r); err != nil {
			service.WriteError(w, http.StatusForbidden, err)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, longestBody))
		if err != nil {
			service.WriteError(w, http.StatusBadRequest, err)
			return
		}
		answer, err := act(r, body)
		respond(w, answer, err)
	}
}

func respond(w http.ResponseWriter, answer json.RawMessage, err error) {
	if refusal, ok := errors.AsType[delivery.Refusal](err); ok {
		service.WriteError(w, refusal.Status, err)
	} else if err != nil {
		service.WriteError(w, http.StatusServiceUnavailable, fmt.Errorf("the broker did not store it: %w", err))
	} else {
		service.WriteJSON(w, http.StatusOK, answer)
	}
}

func badBody(want string, err error) error {
	return delivery.Refusal{Status: http.StatusBadRequest, Reason: fmt.Sprintf("the body must be %s: %v", want, err)}
}

func orderRoutes(desk *delivery.Desk) map[string]http.HandlerFunc {
	// The answer is the problem as it now stands.
	then := func(r *http.Request, err error) (json.RawMessage, error) {
		c, missing := desk.Case(r.PathValue("id"))
		if err = cmp.Or(err, missing); err != nil {
			return nil, err
		}
		return wire.MarshalJSON(c.Problem.Problem), nil
	}
	return map[string]http.HandlerFunc{
		"POST /v1/problems/{id}/file": order(func(r *http.Request, _ []byte) (json.RawMessage, error) {
			return then(r, desk.File(r.Context(), r.PathValue("id")))
		}),
		"POST /v1/problems/{id}/link": order(func(r *http.Request, body []byte) (json.RawMessage, error) {
			var link struct{ Key, Sink string }
			if err := json.Unmarshal(body, &link); err != nil {
				return nil, badBody(`JSON such as {"key":"OPS-12"}`, err)
			}
			return then(r, desk.Link(r.Context(), r.PathValue("id"), link.Sink, link.Key))
		}),
		"POST /v1/mutes": order(func(r *http.Request, body []byte) (json.RawMessage, error) {
			// A misspelt matcher that was passed over would mute more than was meant.
			mute := new(auditsiftv1.Mute)
			if err := protojson.Unmarshal(body, mute); err != nil {
				return nil, badBody("a mute in JSON", err)
			}
			err := desk.AddMute(r.Context(), mute)
			return wire.MarshalJSON(mute), err
		}),
		"DELETE /v1/mutes/{id}": order(func(r *http.Request, _ []byte) (json.RawMessage, error) {
			return json.RawMessage("{}"), desk.RemoveMute(r.Context(), r.PathValue("id"))
		}),
	}
}
