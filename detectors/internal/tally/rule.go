package tally

import (
	"math"
	"slices"
	"time"
)

// unsettledMinutes covers the 15 minutes by which events can be out of order.
const unsettledMinutes = 16

// Rule says when repetition is a fault. detectors.Persistence documents it.
type Rule struct {
	MinRequests, MinMinutes, SlowMinutes, MinPerInstance int
	MinDuration, MaxPause                                time.Duration
}

func (r Rule) window() time.Duration {
	return max(15*time.Minute, r.MinDuration*3/2, time.Duration(r.MinMinutes)*time.Minute)
}

func (r Rule) minutesKept() int {
	return max(r.SlowMinutes, int(r.window()/time.Minute)+1) + unsettledMinutes
}

// Holds reports whether the loop is a fault.
func (r Rule) Holds(loop *Loop) bool {
	if float64(loop.Count) < float64(r.MinPerInstance)*loop.Instances.estimate() {
		return false
	}
	return loop.Proved || r.metBy(loop.Minutes, loop.Breaks)
}

// metBy judges each run of minutes that has no break and no long pause in it.
func (r Rule) metBy(minutes []Bucket, breaks []int64) bool {
	runStart, windowStart, inWindow := 0, 0, int64(0)
	for i, minute := range minutes {
		own := minute.First / minuteMicros
		if i > 0 && (minute.First-minutes[i-1].Last > r.MaxPause.Microseconds() || anyIn(breaks, minutes[i-1].First/minuteMicros, own)) {
			runStart, windowStart, inWindow = i, i, 0
		}
		if anyIn(breaks, own, own) {
			continue
		}
		inWindow += minute.Count
		for minute.First-minutes[windowStart].Last > r.window().Microseconds() {
			inWindow -= minutes[windowStart].Count
			windowStart++
		}
		lasted := func(since int) bool { return minute.Last-minutes[since].First >= r.MinDuration.Microseconds() }
		fast := inWindow >= int64(r.MinRequests) && i-windowStart+1 >= r.MinMinutes && lasted(windowStart)
		slow := i-runStart+1 >= r.SlowMinutes && lasted(runStart) && total(minutes[runStart:i+1]) >= int64(r.MinRequests)
		if fast || slow {
			return true
		}
	}
	return false
}

func total(buckets []Bucket) (count int64) {
	for _, b := range buckets {
		count += b.Count
	}
	return count
}

func anyIn(sorted []int64, from, to int64) bool {
	index, _ := slices.BinarySearch(sorted, from)
	return index < len(sorted) && sorted[index] <= to
}

// instances counts distinct clients by keeping their smallest hashes: exactly
// up to sketchSize, and to within about a fifth beyond.
type instances []uint32

const sketchSize = 32

func (s instances) with(hash uint32) instances {
	index, found := slices.BinarySearch(s, hash)
	if found || index == sketchSize {
		return s
	}
	return slices.Insert(s[:min(len(s), sketchSize-1)], index, hash)
}

func (s instances) estimate() float64 {
	if len(s) < sketchSize {
		return float64(len(s))
	}
	return max(sketchSize, (sketchSize-1)*math.MaxUint32/float64(s[sketchSize-1]))
}
