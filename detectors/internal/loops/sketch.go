package loops

import (
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// Sketch counts distinct values by keeping their smallest hashes: exactly up to
// sketchSize, and to within about a fifth beyond.
type Sketch []uint32

const (
	sketchSize       = 32
	minuteSketchSize = 8
)

// With adds a value.
func (s Sketch) With(value string) Sketch { return s.with(uint32(xxh3.HashString(value)), sketchSize) }

func (s Sketch) with(hash uint32, size int) Sketch {
	index, found := slices.BinarySearch(s, hash)
	if found || index == size {
		return s
	}
	return slices.Insert(s[:min(len(s), size-1)], index, hash)
}

// Estimate is how many different values were added.
func (s Sketch) Estimate() float64 {
	if len(s) < sketchSize {
		return float64(len(s))
	}
	return max(sketchSize, (sketchSize-1)*math.MaxUint32/float64(s[sketchSize-1]))
}
