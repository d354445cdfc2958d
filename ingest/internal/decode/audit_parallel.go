package decode

import (
	"bytes"
	"io"
	"runtime"
	"sync"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// A Part collects the records of one piece of a long audit log, while other cores fill other Parts.
// What a Part has collected counts for nothing until its Join is called.
type Part interface {
	// Reset empties the part for the next piece.
	Reset()
	// Event is like [Output.Event], but the event's Line counts from 0 at the start of the piece.
	Event(event *auditsiftv1.Event, whole []byte)
	// Superseded is like [Output.Superseded].
	Superseded(hash uint64)
	// Join passes on everything that the part has collected. Parts are joined in the order of the
	// stream, and never while the Output is in use.
	Join(origin Origin, firstLine int64) error
}

const (
	// pieceBytes is the size of a piece, which fits a core's cache.
	pieceBytes = 256 << 10
	// maxWorkers is as many workers as one stream can keep busy, since only one can read at a time.
	maxWorkers = 8
)

// piece is a run of whole lines of a stream. It ends in mid-line only if the line is longer than pieceBytes.
type piece struct {
	content []byte
	// err is the error with which the stream ends after this piece, or nil if there is more.
	err error
	// part holds the records of the piece's first decodedLines lines, which are decodedBytes long.
	part                       Part
	decodedLines, decodedBytes int
	// ready is closed once a worker has finished with the piece.
	ready chan struct{}
}

// decode passes the piece's records to its part. It stops at the first line that is anything but one valid
// record as the API server writes it, and leaves the rest of the piece to the decoder's main loop.
func (p *piece) decode(e *extractor, options *Options) {
	p.part.Reset()
	p.decodedLines, p.decodedBytes = 0, 0
	for bytes.HasPrefix(p.content[p.decodedBytes:], logRecordPrefix) {
		line := p.content[p.decodedBytes:]
		length := e.scan(line, options)
		end := bytes.TrimPrefix(line[length:], []byte{'\r'})
		if length == 0 || e.skipReason != "" || len(end) == 0 || end[0] != '\n' {
			return
		}
		if e.supersededHash != 0 {
			p.part.Superseded(e.supersededHash)
		} else {
			e.event.Line = int64(p.decodedLines)
			p.part.Event(&e.event, e.whole)
		}
		p.decodedBytes = len(p.content) - len(end) + 1
		p.decodedLines++
	}
}

// workerPool holds an extractor for each worker, and the pieces that the workers share.
// A decoder keeps them from one stream to the next.
type workerPool struct {
	extractors []*extractor
	pieces     []*piece
}

func newWorkerPool(newPart func() Part) *workerPool {
	const piecesPerWorker = 3
	pool := new(workerPool)
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		pool.extractors = append(pool.extractors, new(extractor))
		for range piecesPerWorker {
			pool.pieces = append(pool.pieces, &piece{content: make([]byte, pieceBytes), part: newPart()})
		}
	}
	return pool
}

// readAhead is a stream that workers read and decode ahead of the decoder's main loop, each a piece at a time.
// The main loop takes decoded records with [Decoder.joinPiece], and all other bytes with Read.
type readAhead struct {
	// readMutex guards content, leftover and ended. It also keeps inOrder in the order of the stream.
	readMutex sync.Mutex
	content   io.Reader
	// leftover has been read from content, but is in no piece yet.
	leftover []byte
	ended    bool

	// A piece goes from free to a worker, then through inOrder to the main loop, and back to free.
	free, inOrder chan *piece
	stopping      chan struct{}
	workers       sync.WaitGroup

	// current is the piece that the main loop took last, and unread is the part of it that is still to be passed on.
	current *piece
	unread  []byte
}

// shouldReadAhead reports whether the window is some way into a stream, and at a line as the API server writes it.
func (d *Decoder) shouldReadAhead(in *window) bool {
	return d.options.NewPart != nil && in.isOutermost && in.err == nil && in.offset() > readBytes &&
		len(in.rest()) < pieceBytes && bytes.HasPrefix(bytes.TrimLeft(in.rest(), "\r\n"), logRecordPrefix)
}

// startReadAhead starts the workers, and puts a readAhead between the window and its content.
// The caller must call stop on the result.
func (d *Decoder) startReadAhead(in *window) *readAhead {
	if d.workerPool == nil {
		d.workerPool = newWorkerPool(d.options.NewPart)
	}
	in.skipAny("\r\n")
	count := len(d.workerPool.pieces)
	ahead := &readAhead{
		content: in.content, leftover: bytes.Clone(in.rest()),
		free: make(chan *piece, count), inOrder: make(chan *piece, count), stopping: make(chan struct{}),
	}
	in.content = ahead
	in.buffer = in.buffer[:in.start]
	for _, each := range d.workerPool.pieces {
		ahead.free <- each
	}
	for _, each := range d.workerPool.extractors {
		ahead.workers.Go(func() { ahead.work(each, &d.options) })
	}
	return ahead
}

// work is one worker's loop. It fills and decodes free pieces until the stream ends or stop is called.
func (r *readAhead) work(e *extractor, options *Options) {
	for {
		select {
		case next := <-r.free:
			isFilled := r.fill(next)
			if !isFilled {
				return
			}
			next.decode(e, options)
			close(next.ready)
		case <-r.stopping:
			return
		}
	}
}

// fill reads the next lines of the stream into a piece, and queues the piece for the main loop.
// It reports false if the stream has already ended, or if stop has been called.
func (r *readAhead) fill(next *piece) bool {
	r.readMutex.Lock()
	defer r.readMutex.Unlock()
	if r.ended {
		return false
	}
	buffer := next.content[:pieceBytes]
	filled := copy(buffer, r.leftover)
	next.err = nil
	for filled < len(buffer) && next.err == nil {
		select {
		case <-r.stopping:
			return false // A slow pipe could take long to fill the piece.
		default:
		}
		var n int
		n, next.err = r.content.Read(buffer[filled:])
		filled += n
	}
	r.ended = next.err != nil
	end := bytes.LastIndexByte(buffer[:filled], '\n') + 1
	if r.ended || end == 0 {
		end = filled
	}
	r.leftover = append(r.leftover[:0], buffer[end:filled]...)
	next.content = buffer[:end]
	next.ready = make(chan struct{})
	r.inOrder <- next
	return true
}

// advance frees the current piece and waits for the next. If there is none, it returns the error that ended the stream.
func (r *readAhead) advance() error {
	if r.current != nil {
		if r.current.err != nil {
			return r.current.err
		}
		r.free <- r.current
	}
	r.current = <-r.inOrder
	<-r.current.ready
	r.unread = r.current.content
	return nil
}

// Read returns the stream's own bytes. If it has to start a piece, the records that a worker decoded from it go unused.
func (r *readAhead) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		if err := r.advance(); err != nil {
			return 0, err
		}
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// stop ends the workers, and returns once none of them reads the content. It can be called on nil.
func (r *readAhead) stop() {
	if r != nil {
		close(r.stopping)
		r.workers.Wait()
	}
}

// joinPiece passes on the decoded records of the next piece, provided that everything before the piece has been
// consumed, and reports whether there were any. It leaves the rest of the piece for the window to read.
func (d *Decoder) joinPiece(in *window, ahead *readAhead) bool {
	if len(ahead.unread) > 0 || len(bytes.TrimLeft(in.rest(), "\r\n")) > 0 {
		return false
	}
	if err := ahead.advance(); err != nil {
		return false // The window gets the same error when it next reads.
	}
	in.advance(len(in.rest()))
	next := ahead.current
	if next.decodedLines == 0 {
		return false
	}
	d.finishEntries()
	d.noteRecord()
	if d.err == nil {
		d.err = next.part.Join(d.origin, in.line)
	}
	ahead.unread = ahead.unread[next.decodedBytes:]
	in.line += int64(next.decodedLines)
	in.dropped += int64(next.decodedBytes)
	return true
}
