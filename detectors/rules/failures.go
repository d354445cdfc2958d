package rules

import (
	"errors"
	"fmt"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/cel"
	"github.com/auditsift/auditsift/internal/text"
)

// failures counts the requests on which a rule's expressions gave no answer. It is stored
// with the rule's state, and shown as a blind spot.
type failures struct {
	Count int64 `json:"count,omitempty"`
	// FirstAt and FirstCause describe the failure with the earliest event time.
	FirstAt    int64  `json:"firstAt,omitempty"`
	FirstCause string `json:"firstCause,omitempty"`
	// Overruns counts the failures that were due to the cost limit.
	Overruns int64 `json:"overruns,omitempty"`
	// Requests counts all the requests that the rule has seen, failed or not.
	Requests int64 `json:"seen,omitempty"`
}

var errOverBudget = errors.New("the rule has reached its cost limit too often")

// isOverBudget reports whether the rule has reached the cost limit so often that it must
// skip requests for now. Such a rule would otherwise hold up every detector that reads the
// same shard. The budget grows with the requests seen, so the rule is tried again later.
func (f *failures) isOverBudget() bool {
	const initialOverruns, requestsPerFurtherOverrun = 20, 10_000
	return f.Overruns >= initialOverruns+f.Requests/requestsPerFurtherOverrun
}

func (f *failures) add(event *detectors.Event, cause error) {
	const maxCauseBytes = 300
	f.Count++
	if errors.Is(cause, cel.ErrTooCostly) {
		f.Overruns++
	}
	if f.Count == 1 || event.TimeMicros < f.FirstAt {
		f.FirstAt = event.TimeMicros
		f.FirstCause = text.Clip(cause.Error(), maxCauseBytes)
	}
}

// blindSpot describes the failures for the user. The reason is empty if there were none.
func (f *failures) blindSpot() (reason, advice string) {
	if f.Count == 0 {
		return "", ""
	}
	reason = fmt.Sprintf("it could not judge %s, the first for this cause: %s", text.Count(f.Count, "request"), f.FirstCause)
	if f.Overruns > 0 {
		return reason, "Make the expression cheaper: test the plain fields first, and avoid a loop within a loop."
	}
	return reason, "Test the cheap fields first, and guard a key that can be absent with has() or .?key.orValue(). " +
		"A body needs the audit level Request."
}
