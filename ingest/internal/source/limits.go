package source

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
)

const (
	// maxNesting bounds the layers around a stream. Each compression and each archive is a layer.
	maxNesting = 12
	// maxExpansionRatio bounds how many times its own size a file or body can expand to.
	// Audit logs compress 10 to 50 times, and gzip's best on anything is about 1,000.
	maxExpansionRatio = 250
	// freeExpansionBytes is how far a file or body can expand whatever its own size.
	freeExpansionBytes = 512 << 20
)

// LimitError is the error for input that is past a documented limit.
type LimitError string

func (e LimitError) Error() string { return string(e) }

var (
	errTooNested = LimitError(fmt.Sprintf("it is nested deeper than the limit of %d archives and compressions", maxNesting))
	errExpansion = LimitError(fmt.Sprintf(
		"it expands past the limit on decompressed size (%d MiB, or %d times its own size if that is more); "+
			"if it is a real log, decompress it first",
		freeExpansionBytes>>20, maxExpansionRatio))
)

// byteCounts holds how much of the current file or body has been read, and how much
// all of its layers together have expanded to. A readAhead updates the counts from its own goroutine.
type byteCounts struct{ read, expanded atomic.Int64 }

func (c *byteCounts) reset() {
	c.read.Store(0)
	c.expanded.Store(0)
}

// countingReader passes the size of each read to count, and fails if count does or if the context has ended.
type countingReader struct {
	ctx     context.Context
	content io.Reader
	count   func(bytes int) error
}

func (c countingReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.content.Read(p)
	if limitErr := c.count(n); limitErr != nil {
		return 0, limitErr
	}
	return n, err
}

// countingReaderAt passes the size of each read to count, and fails if count does.
type countingReaderAt struct {
	content io.ReaderAt
	count   func(bytes int) error
}

func (c countingReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.content.ReadAt(p, offset)
	if limitErr := c.count(n); limitErr != nil {
		return 0, limitErr
	}
	return n, err
}

func (w *Walker) countRead(bytes int) error {
	w.counts.read.Add(int64(bytes))
	if w.Progress != nil {
		w.Progress(bytes)
	}
	return nil
}

func (w *Walker) countExpanded(bytes int) error {
	w.counts.expanded.Add(int64(bytes))
	return w.checkExpansion()
}

func (w *Walker) checkExpansion() error {
	expanded := w.counts.expanded.Load()
	if expanded > max(freeExpansionBytes, maxExpansionRatio*w.counts.read.Load()) {
		return errExpansion
	}
	if w.MaxExpanded > 0 && expanded > w.MaxExpanded {
		return LimitError(fmt.Sprintf("it expands past the limit on decompressed size (%d MiB)", w.MaxExpanded>>20))
	}
	return nil
}
