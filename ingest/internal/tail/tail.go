// Package tail follows log files through rotation and restarts, and hands on each line once.
//
// Start with [Tailer.Poll]. The package tells a file from a log: a file is something open on disk (file.go),
// and a log is the content, which rotation can rename, copy or compress into another file. Each log has a cursor
// (offsets.go). discover.go finds the files, and identify.go works out which log each file holds.
package tail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Chunk is some whole lines of one log.
type Chunk struct {
	Path string
	// FirstLine is the number of the chunk's first line in the log, from 1.
	FirstLine int64
	Content   []byte
}

// Tailer follows a set of files. It is not safe for concurrent use.
type Tailer struct {
	patterns []string
	offsets  *offsets
	files    []*file
	log      *slog.Logger
	// readErrors holds the last error on each path that cannot be read, so that each error is logged once.
	readErrors map[string]string
	// hasUnsavedOffsets is set while the offsets on disk are behind those in memory.
	hasUnsavedOffsets bool
}

// Open returns a Tailer for some files, folders and globs. They need not exist yet, but their parent folder must.
// The Tailer keeps its position in the file at offsetsPath, and locks that file until Close.
func Open(patterns []string, offsetsPath string, log *slog.Logger) (*Tailer, error) {
	t := &Tailer{log: log, readErrors: map[string]string{}}
	for _, pattern := range patterns {
		if err := t.addPattern(pattern); err != nil {
			return nil, fmt.Errorf("cannot follow %s: %w", pattern, err)
		}
	}
	absolute, err := filepath.Abs(offsetsPath)
	if err == nil {
		t.offsets, err = openOffsets(absolute)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep offsets in %s (choose another file with --offsets): %w", offsetsPath, err)
	}
	return t, nil
}

func (t *Tailer) addPattern(pattern string) error {
	absolute, err := filepath.Abs(pattern)
	if err != nil {
		return err
	}
	matches, err := filepath.Glob(absolute)
	if err != nil {
		return err
	}
	if folder := filepath.Dir(absolute); !isGlob(folder) {
		if _, err := os.Stat(folder); err != nil {
			return err
		}
	}
	if len(matches) == 0 {
		t.log.Warn("nothing matches yet; waiting for it", slog.String("path", pattern))
	}
	t.patterns = append(t.patterns, absolute)
	return nil
}

// Close closes the files and unlocks the offsets.
func (t *Tailer) Close() {
	for _, f := range t.files {
		f.close()
	}
	_ = t.offsets.lock.Close() // The lock ends with the process in any case.
}

// reportReadError logs an error on a path, unless it repeats the path's last error. A nil error clears the path's last error.
func (t *Tailer) reportReadError(path string, err error) {
	if err == nil {
		delete(t.readErrors, path)
	} else if t.readErrors[path] != err.Error() {
		t.readErrors[path] = err.Error()
		t.log.Warn("cannot read a file; it will be tried again", slog.String("path", path), slog.Any("cause", err))
	}
}

// Progress is how far a poll got.
type Progress int

// The kinds of progress.
const (
	// NothingSent means that no log had anything new, or that sending failed.
	NothingSent Progress = iota
	// CaughtUp means that everything new has been sent.
	CaughtUp
	// Behind means that a log has more to send, so the caller should poll again at once.
	Behind
)

// Poll sends one chunk of what is new in each log, the oldest log first. It stops at a log that has
// more than one chunk, so that a backlog is sent in order. A chunk counts as sent only if send returns nil.
// After send fails, Poll still reserves the other logs' chunks, so that those logs are recognised if they rotate.
func (t *Tailer) Poll(ctx context.Context, send func(Chunk) error) (Progress, error) {
	t.discover()
	progress := NothingSent
	var sendErr error
	for _, f := range t.files {
		chunk, readErr := t.reserveNextChunk(ctx, f)
		if errors.Is(readErr, errSaving) {
			return progress, readErr
		}
		t.reportReadError(f.path, readErr)
		if len(chunk) == 0 || sendErr != nil {
			continue
		}
		position := f.cursor
		sendErr = send(Chunk{Path: f.path, FirstLine: position.Lines + 1, Content: chunk})
		if sendErr != nil {
			continue
		}
		position.Sent = position.Reserved
		position.Lines += int64(bytes.Count(chunk, []byte("\n")))
		if err := t.saveOffsets(); err != nil {
			return Behind, err
		}
		if f.hasMoreAfter(position.Sent) {
			return Behind, nil
		}
		progress = CaughtUp
	}
	if len(t.readErrors) == 0 {
		t.offsets.forgetUnseen()
	}
	return progress, sendErr
}

var errSaving = errors.New("cannot save the offsets")

func (t *Tailer) saveOffsets() error {
	err := t.offsets.save()
	t.hasUnsavedOffsets = err != nil
	if err != nil {
		return fmt.Errorf("%w: %w", errSaving, err)
	}
	return nil
}

// reserveNextChunk returns a file's next chunk, or nothing if the file has nothing to send now.
// It saves the chunk's range in the offsets first, so that exactly the same chunk is sent again after a crash.
func (t *Tailer) reserveNextChunk(ctx context.Context, f *file) ([]byte, error) {
	if f.cursor != nil {
		f.cursor.SeenAt = time.Now()
	}
	if err := f.refresh(); err != nil {
		return nil, err
	}
	if f.isDone {
		return nil, nil
	}
	if err := f.unpack(ctx); err != nil {
		// A compressed file that is not idle is probably still being written, and is tried again.
		if f.isIdle() {
			f.isDone = true
			t.log.Error("cannot read a compressed file", slog.String("path", f.path), slog.Any("cause", err))
		}
		return nil, nil
	}
	// The clock is read once, so that every decision about this look at the file agrees.
	isIdle := f.isIdle()
	chunk, err := t.readUnsent(f, isIdle)
	if err != nil {
		return nil, err
	}
	if len(chunk) > 0 {
		return t.reserve(f, chunk)
	}
	// A file that is not idle yet is looked at again, because a second change within one
	// tick of the file system's clock can leave its size and time the same.
	if isIdle {
		f.isDone = true
		f.dropUnpacked()
	}
	return nil, nil
}

// readUnsent sets the file's cursor, and returns the first chunk after what has been sent.
func (t *Tailer) readUnsent(f *file, isIdle bool) (chunk []byte, err error) {
	f.cursor, err = t.identify(f, isIdle)
	switch {
	case err != nil, f.cursor == nil:
		return nil, err
	case f.cursor.Reserved > f.cursor.Sent:
		return t.rereadReserved(f, isIdle)
	}
	return f.readChunk(f.cursor.Sent, isIdle)
}

// rereadReserved returns the chunk that was reserved earlier and may already have reached the broker.
// If a truncation has cut off the chunk's end, and only a shorter copy of the log is left, it returns
// the whole lines that the copy has.
func (t *Tailer) rereadReserved(f *file, isIdle bool) ([]byte, error) {
	position := f.cursor
	length := position.Reserved - position.Sent
	chunk, err := f.read(position.Sent, length)
	if err != nil || int64(len(chunk)) == length {
		return chunk, err
	}
	hasWholeChunk := func(other *file) bool {
		tail, hasTail := other.hashTail(position.Reserved)
		return hasTail && tail == position.Tail
	}
	if !isIdle || slices.ContainsFunc(t.files, hasWholeChunk) {
		return nil, nil
	}
	return chunk[:bytes.LastIndexByte(chunk, '\n')+1], nil
}

// reserve moves the cursor's Reserved to the end of the chunk, saves the offsets, and returns the chunk.
// It returns nothing if the file was truncated while the chunk was being read.
func (t *Tailer) reserve(f *file, chunk []byte) ([]byte, error) {
	position := f.cursor
	isNewLog := position.Reserved == 0
	next := *position
	next.Reserved = position.Sent + int64(len(chunk))
	next.SeenAt = time.Now()
	if isNewLog {
		next.Path = f.path
		next.FirstLine = hashFirstLine(chunk)
	}
	var hasHead, hasTail bool
	next.Head, hasHead = f.hashHead(next.Reserved)
	next.Tail, hasTail = f.hashTail(next.Reserved)
	opening, err := f.read(f.start, headBytes)
	if err != nil || !hasHead || !hasTail || hashFirstLine(opening) != next.FirstLine {
		return nil, err
	}
	opening = opening[:min(int64(len(opening)), next.Reserved-f.start)]
	next.Opening = hashLinePrefixes(opening)

	isRetry := next.Reserved == position.Reserved
	*position = next
	if isNewLog {
		t.offsets.Cursors = append(t.offsets.Cursors, position)
	}
	if isRetry && !t.hasUnsavedOffsets {
		return chunk, nil
	}
	return chunk, t.saveOffsets()
}
