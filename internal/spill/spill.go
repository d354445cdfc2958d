// Package spill sorts any number of records by key in bounded memory, with an external merge sort.
//
// Start with [Sorter]. It collects records in a buffer (buffer.go), writes each full buffer to a
// temporary file as one sorted run (runs.go), and merges the runs at the end (merge.go).
package spill

import "cmp"

// Sorter holds records in memory up to a budget. Beyond the budget it writes sorted runs to a temporary
// file, one at a time and in the background. Records with equal keys stay in the order in which they were added.
type Sorter struct {
	budget int
	// active takes new records. spare is the buffer that is being written, or that was written last.
	active, spare *buffer

	// writeResult is set while a run is being written, and delivers the outcome. Until then
	// the writing goroutine owns spare and all of the fields below.
	writeResult chan error
	file        *TempFile
	fileSize    int64
	runs        []*run
	blocks      blockWriter
}

// NewSorter returns a Sorter with a budget in bytes. The Sorter holds up to twice the budget,
// because it fills one buffer while it writes another.
func NewSorter(budget int) *Sorter { return &Sorter{budget: budget} }

// Add copies a record into the Sorter. It fails only if the temporary file cannot be written.
func (s *Sorter) Add(key, value []byte) error {
	if s.active == nil {
		s.active, _ = bufferPool.Get().(*buffer)
	}
	s.active.add(key, value, s.budget)
	if s.active.size() < s.budget {
		return nil
	}
	return s.startRun()
}

// startRun starts writing the active buffer in the background, and makes the spare buffer the active one.
func (s *Sorter) startRun() error {
	if err := s.awaitRun(); err != nil {
		return err
	}
	if s.file == nil {
		file, err := CreateTempFile()
		if err != nil {
			return err
		}
		s.file = file
	}
	// A merge can hold a block of every run in memory, so a very large input gets longer runs.
	const runsPerDoubling = 512
	if len(s.runs)%runsPerDoubling == runsPerDoubling-1 {
		s.budget *= 2
	}
	full := s.active
	s.active, s.spare = s.spare, s.active
	result := make(chan error, 1)
	s.writeResult = result
	go func() { result <- s.writeRun(full) }()
	return nil
}

// awaitRun waits for the run that is being written, if there is one.
func (s *Sorter) awaitRun() error {
	if s.writeResult == nil {
		return nil
	}
	err := <-s.writeResult
	s.writeResult = nil
	return err
}

// Drain visits every record in order of key. It can be called only once.
// The key and value are valid only until visit returns.
func (s *Sorter) Drain(visit func(key, value []byte) error) error {
	if err := s.awaitRun(); err != nil {
		return err
	}
	last := cmp.Or(s.active, new(buffer))
	if len(s.runs) == 0 {
		return last.visitSorted(visit)
	}
	// The merge does not need the buffers, so their memory can be freed.
	s.active, s.spare = nil, nil
	if len(last.spans) > 0 {
		if err := s.writeRun(last); err != nil {
			return err
		}
	}
	return s.merge(visit)
}

// Close frees the Sorter's memory and its temporary file. It returns no error, because nothing is lost if that fails.
func (s *Sorter) Close() {
	_ = s.awaitRun() // The run's records are of no further use.
	if s.file != nil {
		_ = s.file.Close()
	}
	if s.active != nil && cap(s.active.arena) <= maxPooledBytes {
		s.active.reset()
		bufferPool.Put(s.active)
	}
	s.active, s.spare = nil, nil
}
