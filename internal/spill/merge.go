package spill

import (
	"bytes"
	"cmp"
	"slices"
)

// merge visits the records of all runs in order of key.
func (s *Sorter) merge(visit func(key, value []byte) error) error {
	// The queue is in descending order, so the run with the next record is at its end.
	queue := slices.SortedFunc(slices.Values(s.runs), compareDescending)
	s.runs = nil
	for len(queue) > 0 {
		last := len(queue) - 1
		next := queue[last]
		// A run that has no block yet has only the key of its first record.
		if next.block != nil {
			if err := visit(next.key, next.value); err != nil {
				return err
			}
		}
		hasMore, err := s.advance(next)
		if err != nil {
			return err
		}
		if hasMore {
			reorderLast(queue)
		} else {
			queue = slices.Delete(queue, last, last+1)
		}
	}
	return nil
}

// compareDescending puts first the run whose current record is to be visited later.
func compareDescending(a, b *run) int {
	if a.keyPrefix != b.keyPrefix {
		return cmp.Compare(b.keyPrefix, a.keyPrefix)
	}
	return cmp.Or(bytes.Compare(b.key, a.key), b.index-a.index)
}

// reorderLast moves the last run of an otherwise sorted queue to its place. Few runs overlap, so the
// place is mostly near the end, and reorderLast tries a few swaps before it uses a binary search.
func reorderLast(queue []*run) {
	const maxSwaps = 4
	for at := len(queue) - 1; at > 0 && compareDescending(queue[at-1], queue[at]) > 0; at-- {
		if len(queue)-at > maxSwaps {
			moved := queue[at]
			place, _ := slices.BinarySearchFunc(queue[:at], moved, compareDescending)
			copy(queue[place+1:], queue[place:at])
			queue[place] = moved
			return
		}
		queue[at-1], queue[at] = queue[at], queue[at-1]
	}
}
