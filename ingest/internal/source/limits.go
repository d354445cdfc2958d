package source

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
)

const (
	// maxNesting counts each compression and each archive as a layer.
	maxNesting = 12
	// Audit logs compress 10 to 50 times, and gzip's best on anything is about
	// 1,000. One file or body can expand to freeExpansion whatever its size.
	maxExpansionRatio = 250
	freeExpansion     = 512 << 20
)

// LimitError is input that is past a stated limit.
type LimitError string

func (e LimitError) Error() string { return string(e) }

var (
	errTooNested = LimitError(fmt.Sprintf("it is nested deeper than the limit of %d archives and compressions", maxNesting))
	errExpansion = LimitError(fmt.Sprintf("it expands past the limit on decompressed size (%d MiB, or %d times its own size if that is more); if it is a real log, decompress it first",
		freeExpansion>>20, maxExpansionRatio))
)

// volume is how much of the current file or body has been read, and how much
// all its layers together have expanded to.
type volume struct{ read, expanded atomic.Int64 }

func (v *volume) reset() {
	v.read.Store(0)
	v.expanded.Store(0)
}

// counted reports each read, and stops a long one when its context ends.
type counted struct {
	ctx     context.Context
	content io.Reader
	count   func(bytes int) error
}

func (c counted) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := c.content.Read(p)
	if limit := c.count(n); limit != nil {
		return 0, limit
	}
	return n, err
}

type countedAt struct {
	content io.ReaderAt
	count   func(bytes int) error
}

func (c countedAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.content.ReadAt(p, offset)
	if limit := c.count(n); limit != nil {
		return 0, limit
	}
	return n, err
}

func (w *Walker) countRead(bytes int) error {
	if w.volume.read.Add(int64(bytes)); w.Progress != nil {
		w.Progress(bytes)
	}
	return nil
}

func (w *Walker) countExpanded(bytes int) error {
	w.volume.expanded.Add(int64(bytes))
	return w.checkExpansion()
}

func (w *Walker) checkExpansion() error {
	if w.volume.expanded.Load() > max(freeExpansion, maxExpansionRatio*w.volume.read.Load()) {
		return errExpansion
	}
	if w.MaxExpanded > 0 && w.volume.expanded.Load() > w.MaxExpanded {
		return LimitError(fmt.Sprintf("it expands past the limit on decompressed size (%d MiB)", w.MaxExpanded>>20))
	}
	return nil
}
