package loops

import (
	"cmp"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

const minuteMicros = int64(time.Minute / time.Microsecond)

// Bucket counts the requests in one period. First and Last are the times of the first
// and last of those requests, not the period's bounds.
type Bucket struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	Count int64 `json:"count"`
}

func bucketOfOne(at int64) Bucket { return Bucket{First: at, Last: at, Count: 1} }

func (b *Bucket) merge(more Bucket) {
	b.First = min(b.First, more.First)
	b.Last = max(b.Last, more.Last)
	b.Count += more.Count
}

// addBucket merges more into the bucket of its period, or inserts it in order if that
// period has none. Periods are width long.
func addBucket(buckets []Bucket, width int64, more Bucket) []Bucket {
	// Requests mostly come in order, and so belong in the last bucket or after it.
	last := len(buckets) - 1
	periodStart := more.First - more.First%width
	if last < 0 || buckets[last].First < periodStart {
		return append(buckets, more)
	}
	if buckets[last].First <= more.First {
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

// CountByMinute adds one request to buckets of a minute each, which are in order of time.
func CountByMinute(buckets []Bucket, at int64) []Bucket {
	return addBucket(buckets, minuteMicros, bucketOfOne(at))
}

// levelMinutes holds the width of a histogram's buckets at each level. Beyond the last,
// each level doubles the width. Each width divides the next, so that buckets merge
// without being split.
var levelMinutes = []int64{1, 5, 15, 60, 6 * 60, 24 * 60, 7 * 24 * 60, 28 * 24 * 60}

const maxHistogramBuckets = 48

// Histogram counts requests over any span of time in a few buckets, by widening the
// buckets whenever there are too many. The zero value is empty.
type Histogram struct {
	// Level is how many times the buckets have been widened from one minute.
	Level int `json:"level,omitempty"`
	// Buckets are the periods that had requests, in order of time.
	Buckets []Bucket `json:"buckets,omitempty"`
}

// Width returns the length of each bucket's period, in microseconds.
func (h *Histogram) Width() int64 {
	listed := min(h.Level, len(levelMinutes)-1)
	doublings := h.Level - listed
	return (levelMinutes[listed] * minuteMicros) << doublings
}

// Add adds a bucket's requests. The bucket must be no wider than the histogram's own.
func (h *Histogram) Add(b Bucket) {
	h.Buckets = addBucket(h.Buckets, h.Width(), b)
	for len(h.Buckets) > maxHistogramBuckets {
		h.widen()
	}
}

// AddSeries adds every request of a series.
func (h *Histogram) AddSeries(s *Series) {
	h.widenTo(s.older.level())
	for b := range s.buckets {
		h.Add(b)
	}
}

// AddHistogram adds every request of another histogram.
func (h *Histogram) AddHistogram(other *Histogram) {
	h.widenTo(other.Level)
	for _, b := range other.Buckets {
		h.Add(b)
	}
}

func (h *Histogram) widenTo(level int) {
	for h.Level < level {
		h.widen()
	}
}

// widen goes up one level, and merges the buckets in place.
func (h *Histogram) widen() {
	narrow := h.Buckets
	h.Level++
	h.Buckets = narrow[:0]
	for _, b := range narrow {
		h.Buckets = addBucket(h.Buckets, h.Width(), b)
	}
}

// Between estimates the requests from one time to another, inclusive. It takes each
// bucket's requests to be evenly spread.
func (h *Histogram) Between(from, to int64) (count float64) {
	for _, b := range h.Buckets {
		if overlap := min(b.Last, to) - max(b.First, from) + 1; overlap > 0 {
			count += float64(b.Count) * float64(overlap) / float64(b.Last-b.First+1)
		}
	}
	return count
}

// WithoutStrays returns the buckets, without those at either end that hold a request or
// two and lie months from the rest. A wrong clock is a likelier cause of such a bucket
// than a fault that old.
func (h *Histogram) WithoutStrays() []Bucket {
	const (
		strayDistance = 90 * 24 * 60 * minuteMicros
		maxStrayCount = 2
	)
	var total int64
	for _, b := range h.Buckets {
		total += b.Count
	}
	isStray := func(b Bucket, distance int64) bool {
		return distance > strayDistance && b.Count <= maxStrayCount && 2*b.Count < total
	}
	buckets := h.Buckets
	for len(buckets) > 1 && isStray(buckets[0], buckets[1].First-buckets[0].Last) {
		buckets = buckets[1:]
	}
	for n := len(buckets); n > 1 && isStray(buckets[n-1], buckets[n-1].First-buckets[n-2].Last); n-- {
		buckets = buckets[:n-1]
	}
	return buckets
}

// packedHistogram is a Histogram as numbers written by [pack.Uint]: the level, and then for
// each bucket the time from the previous bucket's Last to its First, the time from its
// First to its Last, and its Count. It is empty if there are no buckets.
type packedHistogram string

func (h *Histogram) pack() packedHistogram {
	if len(h.Buckets) == 0 {
		return ""
	}
	var buffer [1024]byte
	out := pack.Uint(buffer[:0], uint64(h.Level))
	var previousLast int64
	for _, b := range h.Buckets {
		out = pack.Uint(out, uint64(b.First-previousLast))
		out = pack.Uint(out, uint64(b.Last-b.First))
		out = pack.Uint(out, uint64(b.Count))
		previousLast = b.Last
	}
	return packedHistogram(out)
}

// unpack returns the histogram, with its buckets appended to an empty buffer.
func (p packedHistogram) unpack(buffer []Bucket) Histogram {
	from := pack.Reader[string]{Rest: string(p)}
	h := Histogram{Level: int(from.Uint()), Buckets: buffer}
	var previousLast int64
	for from.Rest != "" {
		var b Bucket
		b.First = previousLast + int64(from.Uint())
		b.Last = b.First + int64(from.Uint())
		b.Count = int64(from.Uint())
		h.Buckets = append(h.Buckets, b)
		previousLast = b.Last
	}
	return h
}

func (p packedHistogram) level() int {
	from := pack.Reader[string]{Rest: string(p)}
	return int(from.Uint())
}

// first returns the time of the first request.
func (p packedHistogram) first() int64 {
	from := pack.Reader[string]{Rest: string(p)}
	from.Uint() // Skip the level.
	return int64(from.Uint())
}
