// Package tally counts repeated requests in time buckets that give the same
// result in any order of arrival, within a fixed amount of memory.
package tally

import (
	"cmp"
	"slices"
	"time"
)

const minuteMicros = int64(time.Minute / time.Microsecond)

// Bucket is the requests in one period. Its times are those of the first and
// last of them, in microseconds.
type Bucket struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	Count int64 `json:"count"`
}

// insert merges more into the bucket of its period, keeping buckets in order.
func insert(buckets []Bucket, width int64, more Bucket) []Bucket {
	index, found := slices.BinarySearchFunc(buckets, more.First/width, func(b Bucket, period int64) int {
		return cmp.Compare(b.First/width, period)
	})
	if !found {
		return slices.Insert(buckets, index, more)
	}
	b := &buckets[index]
	b.First, b.Last, b.Count = min(b.First, more.First), max(b.Last, more.Last), b.Count+more.Count
	return buckets
}

// Each width in minutes divides the next, so that buckets merge without splitting.
var widths = []int64{1, 5, 15, 60, 6 * 60, 24 * 60, 7 * 24 * 60, 28 * 24 * 60}

const maxHistogramBuckets = 48

// Histogram holds any span of time in a few buckets, by widening them.
type Histogram struct {
	Level   int      `json:"level,omitempty"`
	Buckets []Bucket `json:"buckets,omitempty"`
}

// Width is each bucket's period, in microseconds.
func (h *Histogram) Width() int64 {
	last := len(widths) - 1
	return widths[min(h.Level, last)] * minuteMicros << max(0, h.Level-last)
}

// Add takes a bucket that is no wider than the histogram's own.
func (h *Histogram) Add(b Bucket) {
	h.Buckets = insert(h.Buckets, h.Width(), b)
	for len(h.Buckets) > maxHistogramBuckets {
		h.widen()
	}
}

// AddSeries adds every request of a series.
func (h *Histogram) AddSeries(s *Series) {
	for h.Level < s.Older.Level {
		h.widen()
	}
	for _, b := range slices.Concat(s.Older.Buckets, s.Minutes) {
		h.Add(b)
	}
}

func (h *Histogram) widen() {
	narrow := h.Buckets
	h.Level, h.Buckets = h.Level+1, nil
	for _, b := range narrow {
		h.Buckets = insert(h.Buckets, h.Width(), b)
	}
}

// WithoutStrays leaves out a lone request at either end that lies months from
// the rest: a wrong clock is a likelier cause than a fault that old.
func (h *Histogram) WithoutStrays() []Bucket {
	const (
		gap    = 90 * 24 * 60 * minuteMicros
		fewest = 3
	)
	buckets, total := h.Buckets, int64(0)
	for _, b := range buckets {
		total += b.Count
	}
	isStray := func(b Bucket, distance int64) bool { return distance > gap && b.Count < fewest && 2*b.Count < total }
	for len(buckets) > 1 && isStray(buckets[0], buckets[1].First-buckets[0].Last) {
		buckets = buckets[1:]
	}
	for n := len(buckets); n > 1 && isStray(buckets[n-1], buckets[n-1].First-buckets[n-2].Last); n-- {
		buckets = buckets[:n-1]
	}
	return buckets
}

// Series is when one request was made.
type Series struct {
	Count int64 `json:"count"`
	// Minutes are the latest minutes that had requests. They are what is judged.
	Minutes []Bucket `json:"minutes"`
	// Older holds the requests before those.
	Older Histogram `json:"older,omitzero"`
	// Breaks are the minutes, counted from 1970, in which the request was not in vain.
	Breaks []int64 `json:"breaks,omitempty"`
	// Proved is set once minutes that met the rule have moved to Older.
	Proved bool `json:"proved,omitempty"`
}

// First is the time of the first request.
func (s *Series) First() int64 {
	if len(s.Older.Buckets) > 0 {
		return min(s.Older.Buckets[0].First, s.Minutes[0].First)
	}
	return s.Minutes[0].First
}

// Last is the time of the last request.
func (s *Series) Last() int64 { return s.Minutes[len(s.Minutes)-1].Last }

func (s *Series) add(at int64, rule Rule) {
	s.Count++
	s.Minutes = insert(s.Minutes, minuteMicros, Bucket{at, at, 1})
	for len(s.Minutes) > rule.minutesKept() {
		// The newest minutes are left out, as a break in them may be on its way.
		s.Proved = s.Proved || rule.metBy(s.Minutes[:len(s.Minutes)-unsettledMinutes], s.Breaks)
		s.Older.Add(s.Minutes[0])
		s.Minutes = slices.Delete(s.Minutes, 0, 1)
	}
}

func (s *Series) addBreak(minute int64, rule Rule) {
	index, found := slices.BinarySearch(s.Breaks, minute)
	if found {
		return
	}
	if s.Breaks = slices.Insert(s.Breaks, index, minute); len(s.Breaks) <= 2*rule.minutesKept() {
		return
	}
	// One break is enough in each gap between minutes, and none is needed before
	// the first. The newest stay, for requests that come late.
	old := len(s.Breaks) - unsettledMinutes
	kept := slices.CompactFunc(slices.Clone(s.Breaks[:old]), func(a, b int64) bool { return s.place(a) == s.place(b) })
	s.Breaks = append(kept, s.Breaks[old:]...)
}

// place numbers the minutes that had requests, and the gaps between them.
func (s *Series) place(minute int64) int {
	index, found := slices.BinarySearchFunc(s.Minutes, minute, func(b Bucket, minute int64) int {
		return cmp.Compare(b.First/minuteMicros, minute)
	})
	if found {
		return 2*index + 1
	}
	return 2 * index
}
