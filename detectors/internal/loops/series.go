package loops

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// unsettledMinutes is how many of a loop's newest minutes can still get requests. It
// covers the 15 minutes by which events can be out of order.
const unsettledMinutes = 16

// Series records when a loop's requests were made.
type Series struct {
	// Count is the number of requests.
	Count int64
	// Peak is the most requests that any one minute has had.
	Peak int64
	// Breaks are the times at which the requests achieved something, in order. Each minute
	// keeps only its last.
	Breaks []int64

	last int64
	// minutes are the latest minutes that had requests. Only these are judged.
	minutes packedMinutes
	// older holds the requests before those minutes.
	older packedHistogram
}

func (s *Series) add(more *Minute) {
	countInMinute := s.minutes.add(more)
	s.Count += more.Count
	s.Peak = max(s.Peak, countInMinute)
	s.last = max(s.last, more.Last)
}

// histogramPool holds the histograms that archiveOldest unpacks into.
var histogramPool = sync.Pool{New: func() any { return new(Histogram) }}

// archiveOldest moves the oldest minutes into the histogram, which keeps only their
// counts and times.
func (s *Series) archiveOldest(count int32) {
	older, _ := histogramPool.Get().(*Histogram)
	defer histogramPool.Put(older)
	*older = s.older.unpack(older.Buckets[:0])
	s.minutes.moveOldest(count, older)
	s.older = older.pack()
}

// First returns the time of the first request.
func (s *Series) First() int64 {
	if s.older != "" {
		return min(s.older.first(), s.minutes.timeAt(0))
	}
	return s.minutes.timeAt(0)
}

// Last returns the time of the last request.
func (s *Series) Last() int64 { return s.last }

// MergeMinutesInto merges the series' latest minutes into sum, which is in order of time, and
// returns the result. It leaves out minutes whose number is above until.
func (s *Series) MergeMinutesInto(sum []Minute, until int64) []Minute {
	return s.minutes.addTo(sum, until)
}

// Since counts the requests in the buckets that end at a time or later.
func (s *Series) Since(at int64) (count int64) {
	for b := range s.buckets {
		if b.Last >= at {
			count += b.Count
		}
	}
	return count
}

// buckets iterates over the histogram's buckets, and then over the latest minutes.
func (s *Series) buckets(yield func(Bucket) bool) {
	var buffer [maxHistogramBuckets]Bucket
	for _, b := range s.older.unpack(buffer[:0]).Buckets {
		if !yield(b) {
			return
		}
	}
	var m Minute
	for offset := 0; offset < len(s.minutes.packed); {
		offset = s.minutes.unpack(offset, &m)
		if !yield(m.Bucket) {
			return
		}
	}
}

// withBreak adds a time to sorted breaks, keeping only the last in each minute.
func withBreak(breaks []int64, at int64) []int64 {
	index, found := slices.BinarySearchFunc(breaks, at, func(a, b int64) int { return cmp.Compare(a/minuteMicros, b/minuteMicros) })
	if !found {
		return slices.Insert(breaks, index, at)
	}
	breaks[index] = max(breaks[index], at)
	return breaks
}

func (s *Series) addBreak(at int64, minutesKept int) {
	s.Breaks = withBreak(s.Breaks, at)
	if len(s.Breaks) > 2*minutesKept {
		s.dropRedundantBreaks()
	}
}

// dropRedundantBreaks keeps one break in each gap between the minutes that had requests,
// since more would tell a judge nothing. The newest breaks all stay, because late
// requests may yet fall between them.
func (s *Series) dropRedundantBreaks() {
	minutes := s.MergeMinutesInto(nil, math.MaxInt64)
	// slot gives the minutes odd numbers, and the gaps around them even ones.
	slot := func(at int64) int {
		index, found := findMinute(minutes, at/minuteMicros)
		if found {
			return 2*index + 1
		}
		return 2 * index
	}
	settled := len(s.Breaks) - unsettledMinutes
	kept := slices.CompactFunc(slices.Clone(s.Breaks[:settled]), func(a, b int64) bool { return slot(a) == slot(b) })
	s.Breaks = append(kept, s.Breaks[settled:]...)
}
