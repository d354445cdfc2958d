package podlog

import (
	"cmp"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
)

// longestPause is the longest silence within a run. controller-runtime's backoff tops out at 1,000 s.
const longestPause = 20 * time.Minute

const maxRuns, maxMinutes = 8, 64

// Course is when some lines were written. It is the same in any order of arrival.
type Course struct {
	// Runs are the latest stretches with no long pause, in order.
	Runs []loops.Bucket `json:"runs,omitempty"`
	// Minutes are the latest that had lines, in order.
	Minutes []loops.Bucket `json:"minutes,omitempty"`
}

func (c *Course) add(at int64) {
	c.Minutes = loops.CountByMinute(c.Minutes, at)
	if len(c.Minutes) > maxMinutes {
		c.Minutes = slices.Delete(c.Minutes, 0, 1)
	}

	joined, pause := loops.Bucket{First: at, Last: at, Count: 1}, longestPause.Microseconds()
	c.Runs = slices.DeleteFunc(c.Runs, func(run loops.Bucket) bool {
		isNear := run.First-pause <= at && at <= run.Last+pause
		if isNear {
			joined = loops.Bucket{First: min(joined.First, run.First), Last: max(joined.Last, run.Last), Count: joined.Count + run.Count}
		}
		return isNear
	})
	index, _ := slices.BinarySearchFunc(c.Runs, joined, func(a, b loops.Bucket) int { return cmp.Compare(a.First, b.First) })
	c.Runs = slices.Insert(c.Runs, index, joined)
	if len(c.Runs) > maxRuns {
		// The last two can still grow. Of the others, a long one may be a finding.
		shortest := slices.MinFunc(c.Runs[:len(c.Runs)-2], compareLength)
		c.Runs = slices.DeleteFunc(c.Runs, func(run loops.Bucket) bool { return run == shortest })
	}
}

func compareLength(a, b loops.Bucket) int { return cmp.Compare(length(a), length(b)) }

func length(run loops.Bucket) time.Duration {
	return time.Duration(run.Last-run.First) * time.Microsecond
}

func (c *Course) lastRun() loops.Bucket { return c.Runs[len(c.Runs)-1] }

// minutesOf returns those that are still kept of a run.
func (c *Course) minutesOf(run loops.Bucket) []loops.Bucket {
	return slices.DeleteFunc(slices.Clone(c.Minutes), func(m loops.Bucket) bool { return m.First < run.First || m.First > run.Last })
}

// pauses are the silences between some minutes.
func pauses(minutes []loops.Bucket) (between []time.Duration) {
	for i := 1; i < len(minutes); i++ {
		between = append(between, time.Duration(minutes[i].First-minutes[i-1].Last)*time.Microsecond)
	}
	return between
}

// NeverSucceeds reports whether the last run has the rhythm of a work queue whose retries all
// fail: a hot loop, or pauses that keep doubling or stay at their ceiling. One success would
// have reset the backoff.
func (c *Course) NeverSucceeds() bool {
	const hotPerMinute, ceiling = 30, 1000 * time.Second
	run := c.lastRun()
	between := pauses(c.minutesOf(run))
	if len(between) < 3 {
		return false
	}
	if float64(run.Count) >= hotPerMinute*length(run).Minutes() {
		return true
	}
	before, last := between[len(between)-2], between[len(between)-1]
	expected := min(2*before, ceiling)
	return (last - expected).Abs() < expected/20
}

// IsSporadic reports whether the last run is single failures at odd times, minutes apart. A work
// queue would have tried each again at once, so those tries succeeded.
func (c *Course) IsSporadic() bool {
	const sparse, fewest = 3 * time.Minute, 4
	run := c.lastRun()
	between := pauses(c.minutesOf(run))
	if len(between) < fewest || length(run) < sparse*time.Duration(run.Count-1) {
		return false
	}
	inRhythm := 0
	for i, pause := range between[1:] {
		if before := between[i]; (pause-before).Abs() < before/10 || (pause-2*before).Abs() < before/5 {
			inRhythm++
		}
	}
	return 2*inRhythm < len(between)-1 && int(run.Count) == len(between)+1
}
