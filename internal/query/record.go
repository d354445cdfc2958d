// Package query filters, counts and ranks audit records, with the flags and
// outputs of `oc dev_tool audit`.
package query

import (
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/internal/auditnames"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// record is one audit record. Its own JSON is decoded further only on demand.
type record struct {
	*auditsiftv1.Request
	event *auditsiftv1.Event
	whole []byte
	more  *details
}

// details are what detectors have no use for, and so an event lacks.
type details struct {
	User struct {
		Groups []string `json:"groups"`
	} `json:"user"`
	SourceIPs      []string          `json:"sourceIPs"`
	Annotations    map[string]string `json:"annotations"`
	RequestObject  json.RawMessage   `json:"requestObject"`
	ResponseObject json.RawMessage   `json:"responseObject"`
}

func newRecord(event *auditsiftv1.Event, whole []byte) *record {
	return &record{Request: event.Request, event: event, whole: whole}
}

func (r *record) details() *details {
	if r.more == nil {
		r.more = new(details)
		_ = json.Unmarshal(r.whole, r.more) // A field of the wrong type reads as empty.
	}
	return r.more
}

func (r *record) received() time.Time {
	return time.UnixMicro(r.event.TimeMicros - r.LatencyMicros).UTC()
}

func (r *record) latency() time.Duration { return time.Duration(r.LatencyMicros) * time.Microsecond }

func (r *record) stage() string { return auditnames.Stage(r.Stage) }

// parameter returns a query parameter still escaped. It splits by hand because
// net/url refuses a query with a semicolon, which selectors can have.
func (r *record) parameter(name string) string {
	_, query, _ := strings.Cut(r.Uri, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}
