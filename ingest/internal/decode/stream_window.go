package decode

import (
	"bytes"
	"errors"
	"io"
)

// readBytes is the least room that a window offers to each read.
const readBytes = 64 << 10

var byteOrderMark = []byte("\xef\xbb\xbf")

// window is a read buffer that can look ahead by a whole record, so that a record which turns out
// to be broken costs only its own line. The slices that it returns are valid until it next reads.
type window struct {
	content io.Reader
	// buffer[start:] has been read from content, and not consumed yet.
	buffer []byte
	start  int
	// line is the number of the line at start.
	line int64
	// dropped counts the bytes of the stream that come before buffer.
	dropped int64
	// err is the error that ended content, which can be io.EOF.
	err error
	// isOutermost is set if the stream is not inside an envelope.
	isOutermost bool
	// noteBuffered is called with the number of buffered bytes before the buffer grows.
	noteBuffered func(bytes int)
	// brokenAt is the furthest offset at which JSON has turned out to be broken.
	brokenAt int64
	// retries counts the records before brokenAt that have failed since.
	retries int
}

// windowOn returns a window on bytes that are already in memory.
func windowOn(content []byte, line int64) *window {
	return &window{buffer: content, line: line, err: io.EOF}
}

// rest returns the buffered bytes that have not been consumed.
func (w *window) rest() []byte { return w.buffer[w.start:] }

// offset returns how many bytes of the stream have been consumed.
func (w *window) offset() int64 { return w.dropped + int64(w.start) }

// isFull reports whether the look-ahead has reached its limit.
func (w *window) isFull() bool { return len(w.rest()) > MaxRecordBytes }

// grow reads more of the stream. It reports false at the end of the stream, or if the window is full.
func (w *window) grow() bool {
	for w.err == nil && !w.isFull() {
		if cap(w.buffer)-len(w.buffer) < readBytes {
			w.makeRoom()
		}
		var n int
		n, w.err = w.content.Read(w.buffer[len(w.buffer):cap(w.buffer)])
		w.buffer = w.buffer[:len(w.buffer)+n]
		if n > 0 {
			return true
		}
	}
	return false
}

// makeRoom drops the consumed bytes from the buffer, and enlarges the buffer if that frees too little.
func (w *window) makeRoom() {
	if w.start > 0 {
		kept := copy(w.buffer, w.rest())
		w.buffer = w.buffer[:kept]
		w.dropped += int64(w.start)
		w.start = 0
	}
	buffered := len(w.buffer)
	if cap(w.buffer)-buffered < 2*readBytes {
		w.noteBuffered(buffered)
		// Doubling leaves less garbage than append's smaller steps do.
		capacity := min(2*buffered, MaxRecordBytes) + 2*readBytes
		w.buffer = append(make([]byte, 0, capacity), w.buffer...)
	}
}

// failure returns the error that ended the stream, or nil if the stream is open or ended normally.
func (w *window) failure() error {
	if errors.Is(w.err, io.EOF) {
		return nil
	}
	return w.err
}

// peek returns the next n bytes without consuming them. It returns fewer if the window cannot grow.
func (w *window) peek(n int) []byte {
	for len(w.rest()) < n {
		if !w.grow() {
			return w.rest()
		}
	}
	return w.rest()[:n]
}

// advance consumes n buffered bytes, and counts the lines among them.
func (w *window) advance(n int) {
	w.line += int64(bytes.Count(w.rest()[:n], []byte{'\n'}))
	w.start += n
}

// skipAny consumes any run of the characters in set, and reports whether more of the stream follows.
func (w *window) skipAny(set string) bool {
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

// skipPadding consumes what lies between records, and reports whether more follows. Padding includes
// UTF-8 byte-order marks, which can be wherever files were concatenated.
func (w *window) skipPadding() bool {
	for w.skipAny("\n\r\x00") {
		if w.rest()[0] != byteOrderMark[0] || !bytes.Equal(w.peek(len(byteOrderMark)), byteOrderMark) {
			return true
		}
		w.advance(len(byteOrderMark))
	}
	return false
}

// peekLine returns the rest of the line without its line feed. For a longer line than limit, it returns
// the first limit bytes and false. It reads no further than it must, as a pipe may have no more yet.
func (w *window) peekLine(limit int) ([]byte, bool) {
	searched := 0
	for {
		inReach := w.rest()[:min(len(w.rest()), limit+1)]
		if end := bytes.IndexByte(inReach[searched:], '\n'); end >= 0 {
			return inReach[:searched+end], true
		}
		searched = len(inReach)
		if searched > limit {
			return inReach[:limit], false
		}
		if !w.grow() {
			return w.rest(), true
		}
	}
}

// takeLine consumes and returns the rest of the line, without its line feed. It consumes a line that is
// over MaxRecordBytes too, but returns nil and false.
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

// Read lets another parser, such as encoding/csv, take over the stream.
func (w *window) Read(p []byte) (int, error) {
	if len(w.rest()) == 0 && !w.grow() {
		return 0, w.err
	}
	n := copy(p, w.rest())
	w.advance(n)
	return n, nil
}
