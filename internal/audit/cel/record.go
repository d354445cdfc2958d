// Package cel evaluates CEL expressions over audit records, for query and
// for rules, and writes the plainer ones in jq.
package cel

import (
	"time"

	"cel.dev/cel-go/common/types/ref"
	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Record is one audit record. What is JSON in it is decoded only on demand, and once.
type Record struct {
	*auditsiftv1.Request
	Event *auditsiftv1.Event
	// Whole is the record's own JSON, for an expression over a [WholeRecord].
	Whole []byte

	details *Details
	body    ref.Val
}

// Details are what detectors have little use for, and so an event lacks or abridges.
type Details struct {
	User struct {
		Groups []string `json:"groups"`
	} `json:"user"`
	SourceIPs      []string          `json:"sourceIPs"`
	Annotations    map[string]string `json:"annotations"`
	RequestObject  json.RawMessage   `json:"requestObject"`
	ResponseObject json.RawMessage   `json:"responseObject"`
}

// NewRecord takes an event that has a Request. Whole can be nil.
func NewRecord(event *auditsiftv1.Event, whole []byte) Record {
	return Record{Request: event.Request, Event: event, Whole: whole}
}

// Details are read from Whole.
func (r *Record) Details() *Details {
	if r.details == nil {
		r.details = new(Details)
		_ = json.Unmarshal(r.Whole, r.details) // A field of the wrong type reads as empty.
	}
	return r.details
}

// Received is the requestReceivedTimestamp.
func (r *Record) Received() time.Time {
	return time.UnixMicro(r.Event.TimeMicros - r.LatencyMicros).UTC()
}

// Latency is the time from then to the stageTimestamp.
func (r *Record) Latency() time.Duration { return time.Duration(r.LatencyMicros) * time.Microsecond }
