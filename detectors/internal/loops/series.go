package loops

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// unsettledMinutes covers the 15 minutes by which events can be out of order.
const unsettledMinutes = 16

// Series is when one request was made.
type Series struct {
	Count int64
	// Peak is the most requests that any one minute has had.
	Peak int64
	// Breaks are when the request was not in vain: the last such time in each minute.
	Breaks []int64

	last int64
	// minutes are the latest that had requests. They are what is judged.
	minutes minutes
	// older holds the requests before those.
	older packedHistogram
}

func (s *Series) add(more *Minute) {
	s.Count, s.Peak, s.last = s.Count+more.Count, max(s.Peak, s.minutes.add(more)), max(s.last, more.Last)
}

// age lets go of the oldest minutes, but for their counts.
func (s *Series) age(count int32) {
	older, _ := histograms.Get().(*Histogram)
	defer histograms.Put(older)
	*older = s.older.unpack(older.Buckets[:0])
	s.minutes.moveOldest(count, older)
	s.older = older.pack()
}

var histograms = sync.Pool{New: func() any { return new(Histogram) }}

// First is the time of the first request.
func (s *Series) First() int64 {
	if s.older != "" {
		return min(s.older.first(), s.minutes.firstAt(0))
	}
	return s.minutes.firstAt(0)
}

// Last is the time of the last request.
func (s *Series) Last() int64 { return s.last }

// AddMinutes adds to a sum its latest minutes up to one, which is counted from 1970.
func (s *Series) AddMinutes(sum []Minute, until int64) []Minute { return s.minutes.addTo(sum, until) }

// Since counts the requests in the buckets that end at a time or later.
func (s *Series) Since(at int64) (count int64) {
	for b := range s.buckets {
		if b.Last >= at {
			count += b.Count
		}
	}
	return count
}

func (s *Series) buckets(yield func(Bucket) bool) {
	var room [maxHistogramBuckets]Bucket
	for _, b := range s.older.unpack(room[:0]).Buckets {
		if !yield(b) {
			return
		}
	}
	var m Minute
	for at := 0; at < len(s.minutes.packed); {
		if at = s.minutes.unpack(at, &m); !yield(m.Bucket) {
			return
		}
	}
}

// withBreak adds a time to breaks.
func withBreak(breaks []int64, at int64) []int64 {
	index, found := slices.BinarySearchFunc(breaks, at, func(a, b int64) int { return cmp.Compare(a/minuteMicros, b/minuteMicros) })
	if !found {
		return slices.Insert(breaks, index, at)
	}
	breaks[index] = max(breaks[index], at)
	return breaks
}

func (s *Series) addBreak(at int64, minutesKept int) {
	if s.Breaks = withBreak(s.Breaks, at); len(s.Breaks) <= 2*minutesKept {
		return
	}
	// place numbers the minutes that had requests, and the gaps between them.
	all := s.AddMinutes(nil, math.MaxInt64)
	place := func(at int64) int {
		index, found := findMinute(all, at/minuteMicros)
		if found {
			return 2*index + 1
		}
		return 2 * index
	}
	// One break is enough in each gap between minutes, and none is needed before
	// the first. The newest stay, for requests that come late.
	old := len(s.Breaks) - unsettledMinutes
	kept := slices.CompactFunc(slices.Clone(s.Breaks[:old]), func(a, b int64) bool { return place(a) == place(b) })
	s.Breaks = append(kept, s.Breaks[old:]...)
}
