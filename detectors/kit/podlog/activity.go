package podlog

import (
	"cmp"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors/internal/loops"
)

// longestPause is the longest silence within a run of lines. It is over the 1,000 s at
// which controller-runtime's backoff tops out.
const longestPause = 20 * time.Minute

const maxRuns, maxMinutes = 8, 64

// activity records when some lines were written. It comes out the same in any order of arrival.
type activity struct {
	// Runs are the latest series of lines that have no pause over longestPause, in order.
	Runs []loops.Bucket `json:"runs,omitempty"`
	// Minutes are the latest minutes that had lines, in order.
	Minutes []loops.Bucket `json:"minutes,omitempty"`
}

func (act *activity) add(at int64) {
	act.Minutes = loops.CountByMinute(act.Minutes, at)
	if len(act.Minutes) > maxMinutes {
		act.Minutes = slices.Delete(act.Minutes, 0, 1)
	}

	// The line joins every run that it is near, so a late line can make one run of two.
	joined := loops.Bucket{First: at, Last: at, Count: 1}
	pause := longestPause.Microseconds()
	act.Runs = slices.DeleteFunc(act.Runs, func(run loops.Bucket) bool {
		isNear := run.First-pause <= at && at <= run.Last+pause
		if isNear {
			joined = loops.Bucket{First: min(joined.First, run.First), Last: max(joined.Last, run.Last), Count: joined.Count + run.Count}
		}
		return isNear
	})
	index, _ := slices.BinarySearchFunc(act.Runs, joined, func(a, b loops.Bucket) int { return cmp.Compare(a.First, b.First) })
	act.Runs = slices.Insert(act.Runs, index, joined)
	if len(act.Runs) > maxRuns {
		// The last two runs can still grow. Of the others the shortest goes, since a long run may be a finding.
		shortest := slices.MinFunc(act.Runs[:len(act.Runs)-2], compareLength)
		act.Runs = slices.DeleteFunc(act.Runs, func(run loops.Bucket) bool { return run == shortest })
	}
}

func compareLength(a, b loops.Bucket) int { return cmp.Compare(length(a), length(b)) }

func length(run loops.Bucket) time.Duration {
	return time.Duration(run.Last-run.First) * time.Microsecond
}

func (act *activity) lastRun() loops.Bucket { return act.Runs[len(act.Runs)-1] }

// minutesOf returns the minutes of a run, as far as they are still kept.
func (act *activity) minutesOf(run loops.Bucket) []loops.Bucket {
	return slices.DeleteFunc(slices.Clone(act.Minutes), func(m loops.Bucket) bool { return m.First < run.First || m.First > run.Last })
}

// pauses returns the silence between each minute and the next.
func pauses(minutes []loops.Bucket) (between []time.Duration) {
	for i := 1; i < len(minutes); i++ {
		between = append(between, time.Duration(minutes[i].First-minutes[i-1].Last)*time.Microsecond)
	}
	return between
}

// neverSucceeds carries out [Message.NeverSucceeds].
func (act *activity) neverSucceeds() bool {
	const hotPerMinute, maxBackoff = 30, 1000 * time.Second
	run := act.lastRun()
	between := pauses(act.minutesOf(run))
	if len(between) < 3 {
		return false
	}
	if float64(run.Count) >= hotPerMinute*length(run).Minutes() {
		return true
	}
	// The last pause is within a twentieth of what backoff would make it.
	before, last := between[len(between)-2], between[len(between)-1]
	expected := min(2*before, maxBackoff)
	return (last - expected).Abs() < expected/20
}

// isSporadic carries out [Message.IsSporadic].
func (act *activity) isSporadic() bool {
	const minAveragePause, minPauses = 3 * time.Minute, 4
	run := act.lastRun()
	between := pauses(act.minutesOf(run))
	if len(between) < minPauses || length(run) < minAveragePause*time.Duration(run.Count-1) {
		return false
	}
	inRhythm := 0
	for i, pause := range between[1:] {
		before := between[i]
		isSteady := (pause - before).Abs() < before/10
		isDoubled := (pause - 2*before).Abs() < before/5
		if isSteady || isDoubled {
			inRhythm++
		}
	}
	oneLineEachMinute := int(run.Count) == len(between)+1
	return oneLineEachMinute && 2*inRhythm < len(between)-1
}
