package kube

import (
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
)

// ResourceVersionHash hashes the resourceVersion that an update starts from, for a
// pattern's Content. Updates that keep starting from one version change nothing.
// The hash is 0 for another verb, and for an update whose version was not logged.
func ResourceVersionHash(r *detectors.Request) uint64 {
	if r.Verb != "update" || r.ResourceVersion == "" {
		return 0
	}
	return xxh3.HashString(r.ResourceVersion)
}

// UnchangedMinutes returns the minutes in which a loop's requests all had the same
// Content as those of the minute before or after. A minute also counts on its own
// if it has at least two requests and they all agree.
func UnchangedMinutes(minutes []detectors.Minute) (unchanged []detectors.Minute) {
	for i, minute := range minutes {
		repeatsPrevious := i > 0 && minute.Repeats(minutes[i-1])
		repeatsNext := i+1 < len(minutes) && minute.Repeats(minutes[i+1])
		repeatsItself := minute.Count > 1 && minute.Repeats(minute)
		if repeatsPrevious || repeatsNext || repeatsItself {
			unchanged = append(unchanged, minute)
		}
	}
	return unchanged
}
