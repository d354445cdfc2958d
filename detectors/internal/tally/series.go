package tally

import (
	"cmp"
	"slices"
)

// unsettledMinutes covers the 15 minutes by which events can be out of order.
const unsettledMinutes = 16

// Minute is a bucket of one minute, with who sent its requests and what they said.
type Minute struct {
	Bucket
	Instances Sketch `json:"by"`
	// Content holds hashes of what every request said, or 0 where they differ.
	Content [2]uint32 `json:"said,omitzero"`
}

func (m Minute) number() int64 { return m.First / minuteMicros }

// InstancesOr is how many sent its requests, or many if they are too many to tell.
func (m Minute) InstancesOr(many int) int {
	if len(m.Instances) == minuteSketchSize {
		return max(many, minuteSketchSize)
	}
	return len(m.Instances)
}

func findMinute(minutes []Minute, number int64) (int, bool) {
	if last := len(minutes) - 1; last >= 0 && minutes[last].number() == number {
		return last, true
	} else if last < 0 || minutes[last].number() < number {
		return len(minutes), false
	}
	return slices.BinarySearchFunc(minutes, number, func(m Minute, number int64) int { return cmp.Compare(m.number(), number) })
}

// Merge adds minutes to a sum, which shares nothing with them.
func Merge(sum, more []Minute) []Minute {
	for _, minute := range more {
		sum = mergeOne(sum, minute.Bucket, minute.Instances, minute.Content)
	}
	return sum
}

func mergeOne(sum []Minute, more Bucket, instances Sketch, content [2]uint32) []Minute {
	index, found := findMinute(sum, more.First/minuteMicros)
	if !found {
		return slices.Insert(sum, index, Minute{more, append(Sketch(nil), instances...), content})
	}
	m := &sum[index]
	m.merge(more)
	for _, hash := range instances {
		m.Instances = m.Instances.with(hash, minuteSketchSize)
	}
	for i, hash := range content {
		if m.Content[i] != hash {
			m.Content[i] = 0
		}
	}
	return sum
}

// Series is when one request was made.
type Series struct {
	Count int64 `json:"count"`
	// Minutes are the latest minutes that had requests. They are what is judged.
	Minutes []Minute `json:"minutes"`
	// Older holds the requests before those.
	Older Histogram `json:"older,omitzero"`
	// Breaks are when the request was not in vain: the last such time in each minute.
	Breaks []int64 `json:"breaks,omitempty"`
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

// Until returns the minutes up to one, which is counted from 1970.
func (s *Series) Until(number int64) []Minute {
	index, found := findMinute(s.Minutes, number)
	if found {
		index++
	}
	return s.Minutes[:index]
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

func (s *Series) buckets(yield func(Bucket) bool) {
	for _, b := range s.Older.Buckets {
		if !yield(b) {
			return
		}
	}
	for _, minute := range s.Minutes {
		if !yield(minute.Bucket) {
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
	// One break is enough in each gap between minutes, and none is needed before
	// the first. The newest stay, for requests that come late.
	old := len(s.Breaks) - unsettledMinutes
	kept := slices.CompactFunc(slices.Clone(s.Breaks[:old]), func(a, b int64) bool { return s.place(a) == s.place(b) })
	s.Breaks = append(kept, s.Breaks[old:]...)
}

// place numbers the minutes that had requests, and the gaps between them.
func (s *Series) place(at int64) int {
	index, found := findMinute(s.Minutes, at/minuteMicros)
	if found {
		return 2*index + 1
	}
	return 2 * index
}
