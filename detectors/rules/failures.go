package rules

import (
	"errors"
	"fmt"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/cel"
	"github.com/auditsift/auditsift/internal/text"
)

// failures are the requests on which an expression gave no answer.
type failures struct {
	Count      int64  `json:"count,omitempty"`
	FirstAt    int64  `json:"firstAt,omitempty"`
	FirstCause string `json:"firstCause,omitempty"`
	// Overruns counts those that reached the cost limit, and Seen all requests.
	Overruns int64 `json:"overruns,omitempty"`
	Seen     int64 `json:"seen,omitempty"`
}

// admit passes over requests while a rule keeps reaching the cost limit, which
// would otherwise hold up every detector that reads the same shard.
func (f *failures) admit() error {
	const allowedAtOnce, requestsForEachMore = 20, 10_000
	if f.Seen++; f.Overruns >= allowedAtOnce+f.Seen/requestsForEachMore {
		return errResting
	}
	return nil
}

var errResting = errors.New("the rule has reached its cost limit too often")

func (f *failures) add(event *detectors.Event, cause error) {
	const mostBytes = 300
	if f.Count++; errors.Is(cause, cel.ErrTooCostly) {
		f.Overruns++
	}
	if f.Count == 1 || event.TimeMicros < f.FirstAt {
		f.FirstAt, f.FirstCause = event.TimeMicros, text.Clip(cause.Error(), mostBytes)
	}
}

func (f *failures) blindSpot() (reason, advice string) {
	if f.Count == 0 {
		return "", ""
	}
	advice = "Test the cheap fields first, and guard a key that can be absent with has() or .?key.orValue(). A body needs the audit level Request."
	if f.Overruns > 0 {
		advice = "Make the expression cheaper: test the plain fields first, and avoid a loop within a loop."
	}
	return fmt.Sprintf("it could not judge %s, the first for this cause: %s", text.Count(f.Count, "request"), f.FirstCause), advice
}
