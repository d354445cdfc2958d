// Package spoken finds what a component said, whether it logged it or recorded
// it as a Kubernetes Event.
package spoken

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
)

// Text returns the message of a log line, or of an Event in a request's body, if
// it has one of the words. The words spare nearly every body from being parsed.
func Text(event *detectors.Event, words ...string) string {
	if message := event.Log.GetMessage(); message != "" {
		if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(message, word) }) {
			return message
		}
		return ""
	}
	body := event.Request.GetRequestBody()
	if !IsEventWrite(event) || !slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(body, []byte(word)) }) {
		return ""
	}
	var recorded struct {
		Message string `json:"message"`
		// Note is the message in events.k8s.io.
		Note string `json:"note"`
	}
	if json.Unmarshal(body, &recorded) != nil {
		return ""
	}
	return cmp.Or(recorded.Message, recorded.Note)
}

// IsEventWrite reports whether a request wrote an Event and was logged with its body.
func IsEventWrite(event *detectors.Event) bool {
	return event.Request.GetCounted() && event.Request.Resource == "events" && len(event.Request.RequestBody) > 0
}
