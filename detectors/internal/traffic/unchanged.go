package traffic

import (
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
)

// Rereading names the detectors that find a failing or looping writer's reads.
var Rereading = []string{"get-storm", "list-storm"}

// Retrying names those, and the one that finds a look for what could not be created.
var Retrying = append([]string{"not-found-loop"}, Rereading...)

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

// Pair names the finding about two components.
func Pair(a, b string) string { return min(a, b) + " + " + max(a, b) }
