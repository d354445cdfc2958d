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

// pastVersions are the earlier values of one label, oldest first.
type pastVersions []pastVersion

const (
	maxPastVersions = 32
	// rolloutTime is how long API servers of two versions can be expected to take turns.
	rolloutTime = int64(time.Hour / time.Microsecond)
)

// withChange records that a label went from one value to another. A quick return to the
// previous value undoes the last change instead, so that one upgrade takes one entry.
func (past pastVersions) withChange(from, to string, now int64) pastVersions {
	if last := len(past) - 1; last >= 0 && past[last].Value == to && now-past[last].Until < rolloutTime {
		return past[:last]
	}
	past = append(past, pastVersion{from, now})
	return past[max(0, len(past)-maxPastVersions):]
}

// at returns the value that the label had at a time. It finds nothing for a time after the last change.
func (past pastVersions) at(micros int64) (value string, found bool) {
	if i := slices.IndexFunc(past, func(v pastVersion) bool { return micros <= v.Until }); i >= 0 {
		return past[i].Value, true
	}
	return "", false
}
