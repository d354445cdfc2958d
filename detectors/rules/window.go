package rules

import (
	"errors"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
)

// These name the two thresholds that every rule has.
const (
	countThreshold  = "count"
	windowThreshold = "window"
)

// longestWindow bounds a rule's window, and so the minutes that are kept of each target.
const longestWindow = 24 * time.Hour

func checkWindow(window time.Duration) error {
	if window < time.Minute || window > longestWindow || window%time.Minute != 0 {
		return errors.New("window must be a whole number of minutes, from 1m to 24h")
	}
	return nil
}

// CheckThreshold checks a value from the config that overrides a rule's threshold. A window
// must keep to the same limits as in a rule file. A value that does not parse is left for
// [detectors.Detector.Configure] to refuse.
func CheckThreshold(name, value string) error {
	if name != windowThreshold {
		return nil
	}
	if window, err := time.ParseDuration(value); err == nil {
		return checkWindow(window)
	}
	return nil
}

// limit is a rule's thresholds: count requests within window make a finding.
type limit struct {
	count  int64
	window time.Duration
}

// judge returns all of a group's loops if together they reach the limit, or once did.
func (l limit) judge(group detectors.Group) []detectors.Loop {
	if slices.ContainsFunc(group.Loops, detectors.Loop.Proved) {
		return group.Loops
	}
	// The total is cheap to check, and rules out most groups.
	if detectors.Total(group.Loops) >= l.count && l.reached(detectors.SumMinutes(group.Loops)) {
		return group.Loops
	}
	return nil
}

// reached reports whether some window certainly holds count requests. Exact times are known
// only for each minute's first and last request. So it tries a window from each of those
// times, and counts just one request of a minute that the window cuts through.
func (l limit) reached(minutes []detectors.Minute) bool {
	// countBefore[i] is the number of requests in minutes[:i].
	countBefore := make([]int64, len(minutes)+1)
	for i, minute := range minutes {
		countBefore[i+1] = countBefore[i] + minute.Count
	}
	// countFrom counts the requests of minutes[first:] that fall before a window from start ends.
	countFrom := func(start time.Time, first int) int64 {
		end := start.Add(l.window)
		cut, _ := slices.BinarySearchFunc(minutes, end, func(m detectors.Minute, end time.Time) int { return m.Last.Compare(end) })
		count := countBefore[cut] - countBefore[first]
		if cut < len(minutes) && minutes[cut].First.Before(end) {
			count++
		}
		return count
	}
	for i, minute := range minutes {
		if countFrom(minute.First, i) >= l.count || 1+countFrom(minute.Last, i+1) >= l.count {
			return true
		}
	}
	return false
}
