package decode

import (
	"bytes"
	"errors"
	"io"
)

const (
	// MaxRecordBytes bounds one line or one JSON record. A list of records is
	// read an item at a time, and can be any size.
	MaxRecordBytes = 64 << 20
	readBytes      = 64 << 10
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// window is a read buffer that can look ahead by a whole record, so that a
// record which turns out broken costs only its own line. Slices that it returns
// are valid until it next reads.
type window struct {
	content io.Reader
	buffer  []byte
	start   int
	// line is the number of the line at start.
	line int64
	err  error
	// isOutermost is set on a stream that is in no envelope.
	isOutermost bool
	// noteHeld is told how much is held before the buffer grows.
	noteHeld func(bytes int)
	// passed counts the bytes dropped from before the buffer.
	passed int64
	// brokenAt is the furthest offset at which JSON has broken, and retries is how
	// many records before it have failed since.
	brokenAt int64
	retries  int
}

// windowOn reads bytes that are already in memory.
func windowOn(content []byte, line int64) *window {
	return &window{buffer: content, line: line, err: io.EOF}
}

func (w *window) rest() []byte { return w.buffer[w.start:] }

func (w *window) offset() int64 { return w.passed + int64(w.start) }

// full reports that the look-ahead has reached its limit.
func (w *window) full() bool { return len(w.rest()) > MaxRecordBytes }

// grow reads more, and reports false at the end or the limit.
func (w *window) grow() bool {
	for w.err == nil && !w.full() {
		if cap(w.buffer)-len(w.buffer) < readBytes {
			if w.start > 0 {
				w.buffer, w.start, w.passed = w.buffer[:copy(w.buffer, w.rest())], 0, w.offset()
			}
			// Doubling leaves less behind for the collector than append's own steps do.
			if held := len(w.buffer); cap(w.buffer)-held < 2*readBytes {
				w.noteHeld(held)
				w.buffer = append(make([]byte, 0, min(2*held, MaxRecordBytes)+2*readBytes), w.buffer...)
			}
		}
		var n int
		n, w.err = w.content.Read(w.buffer[len(w.buffer):cap(w.buffer)])
		if w.buffer = w.buffer[:len(w.buffer)+n]; n > 0 {
			return true
		}
	}
	return false
}

func (w *window) failure() error {
	if errors.Is(w.err, io.EOF) {
		return nil
	}
	return w.err
}

func (w *window) peek(n int) []byte {
	for len(w.rest()) < n {
		if !w.grow() {
			return w.rest()
		}
	}
	return w.rest()[:n]
}

func (w *window) advance(n int) {
	w.line += int64(bytes.Count(w.rest()[:n], []byte{'\n'}))
	w.start += n
}

// skip passes any of the characters in set, and reports whether more follows.
func (w *window) skip(set string) bool {
	for {
		w.advance(len(w.rest()) - len(bytes.TrimLeft(w.rest(), set)))
		if len(w.rest()) > 0 {
			return true
		}
		if !w.grow() {
			return false
		}
	}
}

// skipPadding passes what lies between records. A byte-order mark can be
// anywhere that files were concatenated.
func (w *window) skipPadding() bool {
	for w.skip("\n\r\x00") {
		if w.rest()[0] != byteOrderMark[0] || !bytes.Equal(w.peek(len(byteOrderMark)), byteOrderMark) {
			return true
		}
		w.advance(len(byteOrderMark))
	}
	return false
}

// peekLine returns the rest of the line without its end, or the first limit bytes
// and false. It reads no further than it must, as a pipe may have no more yet.
func (w *window) peekLine(limit int) ([]byte, bool) {
	for searched := 0; ; {
		inReach := w.rest()[:min(len(w.rest()), limit+1)]
		if end := bytes.IndexByte(inReach[searched:], '\n'); end >= 0 {
			return inReach[:searched+end], true
		}
		if searched = len(inReach); searched > limit {
			return inReach[:limit], false
		}
		if !w.grow() {
			return w.rest(), true
		}
	}
}

// takeLine is peekLine, and passes the line however long it is.
func (w *window) takeLine() ([]byte, bool) {
	line, fits := w.peekLine(MaxRecordBytes)
	w.start += len(line)
	if fits {
		return line, true
	}
	for !fits {
		line, fits = w.peekLine(readBytes)
		w.start += len(line)
	}
	return nil, false
}

// Read lets a parser of its own take over the stream.
func (w *window) Read(p []byte) (int, error) {
	if len(w.rest()) == 0 && !w.grow() {
		return 0, w.err
	}
	n := copy(p, w.rest())
	w.advance(n)
	return n, nil
}
