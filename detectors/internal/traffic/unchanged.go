package traffic

import (
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
)

// Rereading names the detectors that find a failing or looping writer's reads.
var Rereading = []string{"get-storm", "list-storm"}

// Retrying names those, and the one that finds a look for what could not be created.
var Retrying = append([]string{"not-found-loop"}, Rereading...)

// WaitForCause declares the Wait of a detector whose findings another can explain,
// so that the effect is not filed minutes before its cause is found.
func WaitForCause(byDefault time.Duration) detectors.Threshold {
	return detectors.DurationThreshold("wait", byDefault, "how long to wait for a finding that would explain this one; a scan does not wait")
}

// StartingVersion hashes the resourceVersion that an update starts from, for a
// pattern's Content. It is 0 if the request has none.
func StartingVersion(r *detectors.Request) uint64 {
	if r.Verb != "update" || r.ResourceVersion == "" {
		return 0
	}
	return xxh3.HashString(r.ResourceVersion)
}

// Unchanged returns the minutes whose requests all said what those of the minute
// before or after did. One minute on its own needs two requests that agree.
func Unchanged(minutes []detectors.Minute) (unchanged []detectors.Minute) {
	for i, minute := range minutes {
		if i > 0 && minute.Repeats(minutes[i-1]) || i+1 < len(minutes) && minute.Repeats(minutes[i+1]) || minute.Count > 1 && minute.Repeats(minute) {
			unchanged = append(unchanged, minute)
		}
	}
	return unchanged
}

// Party names the finding about several components.
func Party(components ...string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(components))), " + ")
}
