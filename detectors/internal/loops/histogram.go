// Package loops counts repeated requests in time buckets that give the same
// result in any order of arrival, within a fixed amount of memory.
package loops

import (
	"cmp"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/wire/pack"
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
	if last := len(buckets) - 1; last < 0 || buckets[last].First < more.First-more.First%width {
		return append(buckets, more)
	} else if buckets[last].First <= more.First {
		buckets[last].merge(more)
		return buckets
	}
	index, found := slices.BinarySearchFunc(buckets, more.First/width, func(b Bucket, period int64) int {
		return cmp.Compare(b.First/width, period)
	})
	if !found {
		return slices.Insert(buckets, index, more)
	}
	buckets[index].merge(more)
	return buckets
}

func (b *Bucket) merge(more Bucket) {
	b.First, b.Last, b.Count = min(b.First, more.First), max(b.Last, more.Last), b.Count+more.Count
}

// CountByMinute adds one request to buckets of a minute each.
func CountByMinute(buckets []Bucket, at int64) []Bucket {
	return insert(buckets, minuteMicros, Bucket{at, at, 1})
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
	for h.Level < s.older.level() {
		h.widen()
	}
	for b := range s.buckets {
		h.Add(b)
	}
}

func (h *Histogram) widen() {
	narrow := h.Buckets
	h.Level, h.Buckets = h.Level+1, narrow[:0]
	for _, b := range narrow {
		h.Buckets = insert(h.Buckets, h.Width(), b)
	}
}

// Between estimates the requests from one time to another, taking those of a
// bucket to be evenly spread.
func (h *Histogram) Between(from, to int64) (count float64) {
	for _, b := range h.Buckets {
		if overlap := min(b.Last, to) - max(b.First, from) + 1; overlap > 0 {
			count += float64(b.Count) * float64(overlap) / float64(b.Last-b.First+1)
		}
	}
	return count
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

// packedHistogram is a Histogram's level, and each bucket's times as steps from the one
// before. It is empty if there are no buckets.
type packedHistogram string

func (h *Histogram) pack() packedHistogram {
	if len(h.Buckets) == 0 {
		return ""
	}
	var room [1024]byte
	out, at := pack.Uint(room[:0], uint64(h.Level)), int64(0)
	for _, b := range h.Buckets {
		out, at = pack.Uint(pack.Uint(pack.Uint(out, uint64(b.First-at)), uint64(b.Last-b.First)), uint64(b.Count)), b.Last
	}
	return packedHistogram(out)
}

func (p packedHistogram) unpack(room []Bucket) Histogram {
	from := pack.Reader[string]{Rest: string(p)}
	h := Histogram{int(from.Uint()), room}
	for at := int64(0); from.Rest != ""; {
		first := at + int64(from.Uint())
		at = first + int64(from.Uint())
		h.Buckets = append(h.Buckets, Bucket{first, at, int64(from.Uint())})
	}
	return h
}

func (p packedHistogram) level() int { return int((&pack.Reader[string]{Rest: string(p)}).Uint()) }

func (p packedHistogram) first() int64 {
	from := pack.Reader[string]{Rest: string(p)}
	from.Uint()
	return int64(from.Uint())
}
