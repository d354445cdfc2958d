package rules

import (
	"errors"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
)

// The thresholds that every rule has.
const (
	countThreshold  = "count"
	windowThreshold = "window"
)

// longestWindow bounds the minutes that are kept of each target.
const longestWindow = 24 * time.Hour

func checkWindow(window time.Duration) error {
	if window < time.Minute || window > longestWindow || window%time.Minute != 0 {
		return errors.New("window must be a whole number of minutes, from 1m to 24h")
	}
	return nil
}

// CheckThreshold holds a value that replaces a rule's own to the same limits.
func CheckThreshold(name, value string) error {
	if window, err := time.ParseDuration(value); name == windowThreshold && err == nil {
		return checkWindow(window)
	}
	return nil
}

// limit is a count over a window.
type limit struct {
	count  int64
	window time.Duration
}

func (l limit) judge(group detectors.Group) []detectors.Loop {
	if slices.ContainsFunc(group.Loops, detectors.Loop.Proved) || detectors.Total(group.Loops) >= l.count && l.reached(detectors.SumMinutes(group.Loops)) {
		return group.Loops
	}
	return nil
}

// reached counts only requests that are certainly within one window. Of a minute
// that the window cuts, that is the one whose time is known: its first or last.
func (l limit) reached(minutes []detectors.Minute) bool {
	before := make([]int64, len(minutes)+1)
	for i, minute := range minutes {
		before[i+1] = before[i] + minute.Count
	}
	from := func(start time.Time, firstWhole int) int64 {
		end := start.Add(l.window)
		cut, _ := slices.BinarySearchFunc(minutes, end, func(m detectors.Minute, end time.Time) int { return m.Last.Compare(end) })
		count := before[cut] - before[firstWhole]
		if cut < len(minutes) && minutes[cut].First.Before(end) {
			count++
		}
		return count
	}
	for i, minute := range minutes {
		if from(minute.First, i) >= l.count || 1+from(minute.Last, i+1) >= l.count {
			return true
		}
	}
	return false
}
