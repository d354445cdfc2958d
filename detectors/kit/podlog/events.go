package podlog

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
)

// MessageContaining returns what a component said, whether it wrote a log line or recorded
// a Kubernetes Event that the audit log has with its body. It is empty unless the line
// or the body contains one of the words, which spares nearly every body from being parsed.
func MessageContaining(event *detectors.Event, words ...string) string {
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

// IsEventWrite reports whether an event is a request that wrote a Kubernetes Event and was
// logged with its body. [MessageContaining] reads only such requests.
func IsEventWrite(event *detectors.Event) bool {
	return event.Request.GetCounted() && event.Request.Resource == "events" && len(event.Request.RequestBody) > 0
}
