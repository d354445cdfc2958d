// Package tail follows log files through rotation and restarts, and hands on
// each line once.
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

	"github.com/zeebo/xxh3"
)

// Chunk is whole lines of one log.
type Chunk struct {
	Path      string
	FirstLine int64
	Content   []byte
}

// Tailer follows a set of files. It is not safe for concurrent use.
type Tailer struct {
	patterns []string
	offsets  *offsets
	files    []*file
	log      *slog.Logger
	// complaints holds the last error on each path, so that each is logged once.
	complaints map[string]string
	// unsaved is set while the offsets on disk are behind those in memory.
	unsaved bool
}

// Open takes files, folders and globs. They need not exist yet, but their folder must.
func Open(patterns []string, offsetsPath string, log *slog.Logger) (*Tailer, error) {
	t := &Tailer{log: log, complaints: map[string]string{}}
	for _, pattern := range patterns {
		absolute, err := filepath.Abs(pattern)
		var matches []string
		if err == nil {
			matches, err = filepath.Glob(absolute)
		}
		if folder := filepath.Dir(absolute); err == nil && !isGlob(folder) {
			_, err = os.Stat(folder)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot follow %s: %w", pattern, err)
		}
		if t.patterns = append(t.patterns, absolute); len(matches) == 0 {
			log.Warn("nothing matches yet; waiting for it", slog.String("path", pattern))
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

// Close lets go of the files.
func (t *Tailer) Close() {
	for _, open := range t.files {
		open.close()
	}
	_ = t.offsets.lock.Close() // The lock ends with the process in any case.
}

func (t *Tailer) complain(path string, err error) {
	if err == nil {
		delete(t.complaints, path)
	} else if t.complaints[path] != err.Error() {
		t.complaints[path] = err.Error()
		t.log.Warn("cannot read a file; it will be tried again", slog.String("path", path), slog.Any("cause", err))
	}
}

// Progress is how far a poll got.
type Progress int

// The kinds of progress.
const (
	// NothingSent means that no log had anything new, or that sending failed.
	NothingSent Progress = iota
	// CaughtUp means that all that was new has been sent.
	CaughtUp
	// Behind means that a log has more to send at once.
	Behind
)

// Poll sends what is new in each log, oldest first. It stops at a log that has
// more than one chunk, so that a backlog is sent in order. A chunk counts as sent
// only if send returns nil. After an error the other logs' chunks are still noted,
// so that they are known if they rotate.
func (t *Tailer) Poll(ctx context.Context, send func(Chunk) error) (Progress, error) {
	t.discover()
	progress := NothingSent
	var sendErr error
	for _, open := range t.files {
		chunk, readErr := t.note(ctx, open)
		if errors.Is(readErr, errSaving) {
			return progress, readErr
		}
		t.complain(open.path, readErr)
		if len(chunk) == 0 || sendErr != nil {
			continue
		}
		at := open.cursor
		sendErr = send(Chunk{open.path, at.Lines + 1, chunk})
		if sendErr != nil {
			continue
		}
		at.Sent = at.Noted
		at.Lines += int64(bytes.Count(chunk, []byte("\n")))
		if err := t.save(); err != nil || open.hasMoreAfter(at.Sent) {
			return Behind, err
		}
		progress = CaughtUp
	}
	if len(t.complaints) == 0 {
		t.offsets.forgetUnseen()
	}
	return progress, sendErr
}

var errSaving = errors.New("cannot save the offsets")

func (t *Tailer) save() error {
	err := t.offsets.save()
	if t.unsaved = err != nil; t.unsaved {
		return fmt.Errorf("%w: %w", errSaving, err)
	}
	return nil
}

// note returns a file's next chunk, once its range is on disk.
func (t *Tailer) note(ctx context.Context, f *file) ([]byte, error) {
	if f.cursor != nil {
		f.cursor.SeenAt = time.Now()
	}
	if err := f.refresh(); err != nil || f.isDone {
		return nil, err
	}
	if err := f.unpack(ctx); err != nil {
		if !f.isStill() {
			return nil, nil // It is still being written.
		}
		f.isDone = true
		t.log.Error("cannot read a compressed file", slog.String("path", f.path), slog.Any("cause", err))
		return nil, nil
	}
	// One reading of the clock serves for every decision about this look at the file.
	isStill := f.isStill()
	at, err := t.identify(f, isStill)
	var chunk []byte
	switch f.cursor = at; {
	case err != nil, at == nil:
	case at.Noted > at.Sent:
		chunk, err = t.notedChunk(f, at, isStill)
	default:
		chunk, err = f.nextChunk(at.Sent, isStill)
	}
	if err == nil && len(chunk) > 0 {
		return t.record(f, at, chunk)
	}
	// A file that has just changed is looked at again: a second change within one
	// tick of the file clock can leave its size and time the same.
	if f.isDone = err == nil && isStill; f.isDone {
		f.dropUnpacked()
	}
	return nil, err
}

// notedChunk returns the chunk that may be on its way. If its end was cut off by a
// truncation, and only a shorter copy is left, it returns what that copy has.
func (t *Tailer) notedChunk(f *file, at *cursor, isStill bool) ([]byte, error) {
	chunk, err := f.read(at.Sent, at.Noted-at.Sent)
	if err != nil || int64(len(chunk)) == at.Noted-at.Sent {
		return chunk, err
	}
	hasAll := func(other *file) bool {
		tail, hasTail := other.tail(at.Noted)
		return hasTail && tail == at.Tail
	}
	if !isStill || slices.ContainsFunc(t.files, hasAll) {
		return nil, nil
	}
	return chunk[:bytes.LastIndexByte(chunk, '\n')+1], nil
}

// record moves Noted to the end of the chunk. It returns nothing if the file was
// truncated while it was being read.
func (t *Tailer) record(f *file, at *cursor, chunk []byte) ([]byte, error) {
	next := *at
	next.Noted, next.SeenAt = at.Sent+int64(len(chunk)), time.Now()
	var hasHead, hasTail bool
	next.Head, hasHead = f.head(next.Noted)
	next.Tail, hasTail = f.tail(next.Noted)
	opening, err := f.read(f.start, headBytes)
	isNew := at.Noted == 0
	if isNew {
		next.Path, next.FirstLine = f.path, hashFirstLine(chunk)
	}
	if err != nil || !hasHead || !hasTail || hashFirstLine(opening) != next.FirstLine {
		return nil, err
	}
	next.Opening = hashLineEnds(opening[:min(int64(len(opening)), next.Noted-f.start)])
	isRetry := next.Noted == at.Noted
	if *at = next; isNew {
		t.offsets.Cursors = append(t.offsets.Cursors, at)
	}
	if isRetry && !t.unsaved {
		return chunk, nil
	}
	return chunk, t.save()
}

// identify returns the cursor of the log that a file holds now, or a new one. It
// returns nil for a file that is not to be read, or not yet.
func (t *Tailer) identify(f *file, isStill bool) (found *cursor, err error) {
	if err := f.findStart(); err != nil {
		return nil, err
	}
	opening, err := f.read(f.start, headBytes)
	if err != nil || len(opening) == 0 {
		return nil, err
	}
	firstLine, isSure := hashFirstLine(opening), true
	for _, known := range t.offsets.Cursors {
		if known.FirstLine != firstLine || known.Noted <= f.start {
			continue
		}
		head, hasHead := f.head(known.Noted)
		tail, hasTail := f.tail(known.Noted)
		// One that is shorter than what has been read is a copy, made or being made.
		isSame := hasHead && head == known.Head && (!hasTail || tail == known.Tail)
		if !hasHead && slices.Contains(known.Opening, uint32(xxh3.Hash(opening))) {
			isSame = true
		}
		if isSame && (found == nil || known.Noted > found.Noted) {
			found = known
		}
		isSure = isSure && (hasHead || isStill)
	}
	switch {
	case found != nil:
		found.SeenAt = time.Now()
	case isSure && f.isWanted:
		found = &cursor{Sent: f.start}
	}
	return found, nil
}
