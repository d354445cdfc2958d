// Package cel evaluates CEL expressions over audit records, for the query command and for
// YAML rules. [Condition] and [Key] compile an [Expression], which is then evaluated on each
// [Record]. fields.go lists the names that an expression can read. Start with compile.go.
//
// The package also translates simple expressions to jq, so that a rule's finding can carry
// a command that reproduces its count (jqcondition.go, jqvalue.go). A translation must select
// exactly the records that CEL does. Where that is not certain, there is no translation.
package cel

import (
	"time"

	"cel.dev/cel-go/common/types/ref"
	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Record is one audit record, as an expression sees it. Its JSON parts are decoded on first
// use and then cached, so a Record is not safe for concurrent use.
type Record struct {
	*auditsiftv1.Request
	Event *auditsiftv1.Event
	// Whole is the record's own JSON. Only an expression of scope [WholeRecord] needs it.
	Whole []byte

	details *Details
	// body caches the event's parsed request body.
	body ref.Val
}

// Details are the parts of a record that an event lacks or abridges, because detectors have
// little use for them.
type Details struct {
	User struct {
		Groups []string `json:"groups"`
	} `json:"user"`
	SourceIPs      []string          `json:"sourceIPs"`
	Annotations    map[string]string `json:"annotations"`
	RequestObject  json.RawMessage   `json:"requestObject"`
	ResponseObject json.RawMessage   `json:"responseObject"`
}

// NewRecord returns the record of an event, which must have a Request. whole can be nil.
func NewRecord(event *auditsiftv1.Event, whole []byte) Record {
	return Record{Request: event.Request, Event: event, Whole: whole}
}

// Details decodes the details from Whole. They are empty if Whole is nil.
func (r *Record) Details() *Details {
	if r.details == nil {
		r.details = new(Details)
		_ = json.Unmarshal(r.Whole, r.details) // A field of the wrong type reads as empty.
	}
	return r.details
}

// Received returns the record's requestReceivedTimestamp.
func (r *Record) Received() time.Time {
	return time.UnixMicro(r.Event.TimeMicros - r.LatencyMicros).UTC()
}

// Latency returns the time from the requestReceivedTimestamp to the stageTimestamp.
func (r *Record) Latency() time.Duration { return time.Duration(r.LatencyMicros) * time.Microsecond }
