package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/delivery"
)

// action makes a handler of a function that changes something. The function gets the request's
// body. A browser's request from another site is refused, so that a page cannot act for
// whoever has the dashboard open.
func action(act func(*http.Request, []byte) (json.RawMessage, error)) http.HandlerFunc {
	const maxBodyBytes = 64 << 10
	return func(w http.ResponseWriter, r *http.Request) {
		if err := new(http.CrossOriginProtection).Check(r); err != nil {
			service.WriteError(w, http.StatusForbidden, err)
			return
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			service.WriteError(w, http.StatusBadRequest, err)
			return
		}
		answer, err := act(r, body)
		respond(w, answer, err)
	}
}

func badBody(want string, err error) error {
	return delivery.RequestError{Status: http.StatusBadRequest, Reason: fmt.Sprintf("the body must be %s: %v", want, err)}
}

func (s server) file(r *http.Request, _ []byte) (json.RawMessage, error) {
	if err := s.dispatcher.File(r.Context(), r.PathValue("id")); err != nil {
		return nil, err
	}
	return s.problemJSON(r.PathValue("id"))
}

func (s server) link(r *http.Request, body []byte) (json.RawMessage, error) {
	var link struct{ Key, Sink string }
	if err := json.Unmarshal(body, &link); err != nil {
		return nil, badBody(`JSON such as {"key":"OPS-12"}`, err)
	}
	if err := s.dispatcher.Link(r.Context(), r.PathValue("id"), link.Sink, link.Key); err != nil {
		return nil, err
	}
	return s.problemJSON(r.PathValue("id"))
}

// problemJSON returns a problem as it now stands.
func (s server) problemJSON(id string) (json.RawMessage, error) {
	p, err := s.dispatcher.Problem(id)
	if err != nil {
		return nil, err
	}
	return wire.MarshalJSON(p.Problem.Problem), nil
}

func (s server) addMute(r *http.Request, body []byte) (json.RawMessage, error) {
	// Unknown keys are refused, because ignoring a misspelt matcher would mute more than was meant.
	mute := new(auditsiftv1.Mute)
	if err := protojson.Unmarshal(body, mute); err != nil {
		return nil, badBody("a mute in JSON", err)
	}
	err := s.dispatcher.AddMute(r.Context(), mute)
	return wire.MarshalJSON(mute), err
}

func (s server) removeMute(r *http.Request, _ []byte) (json.RawMessage, error) {
	err := s.dispatcher.RemoveMute(r.Context(), r.PathValue("id"))
	return json.RawMessage("{}"), err
}

func (s server) forgetDetector(r *http.Request, _ []byte) (json.RawMessage, error) {
	err := s.monitor.Forget(r.Context(), r.PathValue("name"))
	return json.RawMessage("{}"), err
}
