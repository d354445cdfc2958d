package engine

import (
	"slices"
	"time"
)

// pastVersion is a value that a version label had until a time on the cluster's clock.
type pastVersion struct {
	Value string `json:"value"`
	Until int64  `json:"until"`
}

// pastVersions are those of one label, oldest first.
type pastVersions []pastVersion

const (
	maxPastVersions = 32
	// rollout is how long API servers of two versions can be expected to take turns.
	rollout = int64(time.Hour / time.Microsecond)
)

// changed notes that a label went from one value to another. A quick return to the
// last value undoes that change instead, so that one upgrade takes one entry.
func (past pastVersions) changed(from, to string, now int64) pastVersions {
	if last := len(past) - 1; last >= 0 && past[last].Value == to && now-past[last].Until < rollout {
		return past[:last]
	}
	past = append(past, pastVersion{from, now})
	return past[max(0, len(past)-maxPastVersions):]
}

// at finds nothing for a time after the last change.
func (past pastVersions) at(micros int64) (value string, found bool) {
	if i := slices.IndexFunc(past, func(v pastVersion) bool { return micros <= v.Until }); i >= 0 {
		return past[i].Value, true
	}
	return "", false
}
