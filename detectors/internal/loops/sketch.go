package loops

import (
	"cmp"
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// Sketch counts distinct values by keeping their smallest hashes, in order. The count is
// exact up to sketchSize, and within about a fifth beyond that.
type Sketch []uint32

const (
	sketchSize = 32
	// minuteSketchSize is the size of the smaller sketch in which a Minute counts its senders.
	minuteSketchSize = 8
)

// With returns the sketch with a value added. Like append, it may reuse the sketch's memory.
func (s Sketch) With(value string) Sketch {
	return s.withHash(uint32(xxh3.HashString(value)), sketchSize)
}

func (s Sketch) withHash(hash uint32, size int) Sketch { return keepSmallest(s, hash, size) }

// Estimate returns how many different values were added.
func (s Sketch) Estimate() float64 {
	if len(s) < sketchSize {
		return float64(len(s))
	}
	// Hashes are spread evenly, so the more values there were, the smaller the largest kept hash is.
	largest := float64(s[sketchSize-1])
	return max(sketchSize, (sketchSize-1)*math.MaxUint32/largest)
}

// keepSmallest adds a value to a sorted set, which keeps only its limit smallest values.
func keepSmallest[T cmp.Ordered](sorted []T, value T, limit int) []T {
	index, found := slices.BinarySearch(sorted, value)
	if found || index >= limit {
		return sorted
	}
	return slices.Insert(sorted[:min(len(sorted), limit-1)], index, value)
}
