package decode

import (
	"bytes"
	"io"
	"runtime"
	"sync"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// A Part takes the records of one piece of a stream, while other cores fill other
// parts. What it takes counts for nothing unless it is joined.
type Part interface {
	// Reset forgets what it has taken.
	Reset()
	// Event and Superseded are as an [Output]'s, but the piece's first line is 0.
	Event(event *auditsiftv1.Event, whole []byte)
	Superseded(hash uint64)
	// Join hands it all on. It is called in the stream's order, and never while the Output is in use.
	Join(origin Origin, firstLine int64) error
}

const (
	// pieceBytes fits a core's cache.
	pieceBytes = 256 << 10
	// Reading is done by one at a time, and cannot keep more than these busy.
	mostWorkers = 8
)

// piece is some whole lines of a stream, unless one line is longer than it can hold.
type piece struct {
	content []byte
	// err is how the stream ends after it, if it does.
	err error
	// part has taken its first lines, which have so many bytes.
	part         Part
	lines, bytes int
	ready        chan struct{}
}

// decode stops at the first line that is not simply a record.
func (p *piece) decode(e *extractor, options *Options) {
	p.part.Reset()
	for p.lines, p.bytes = 0, 0; bytes.HasPrefix(p.content[p.bytes:], auditOpening); p.lines++ {
		line := p.content[p.bytes:]
		length := e.scan(line, options)
		end := bytes.TrimPrefix(line[length:], []byte{'\r'})
		if length == 0 || e.skip != "" || len(end) == 0 || end[0] != '\n' {
			return
		}
		if p.bytes = len(p.content) - len(end) + 1; e.superseded != 0 {
			p.part.Superseded(e.superseded)
			continue
		}
		e.event.Line = int64(p.lines)
		p.part.Event(&e.event, e.whole)
	}
}

// crew is what splitting takes, kept from one stream to the next.
type crew struct {
	extractors []*extractor
	pieces     []*piece
}

func newCrew(newPart func() Part) *crew {
	const piecesEach = 3
	c := new(crew)
	for range min(runtime.GOMAXPROCS(0), mostWorkers) {
		c.extractors = append(c.extractors, new(extractor))
		for range piecesEach {
			c.pieces = append(c.pieces, &piece{content: make([]byte, pieceBytes), part: newPart()})
		}
	}
	return c
}

// pieces is a stream that workers read and decode ahead, each a piece at a time.
// It can also be read as it is.
type pieces struct {
	// reading guards content, carried and ended, and keeps inOrder so.
	reading sync.Mutex
	content io.Reader
	// carried is what has been read and is in no piece yet.
	carried []byte
	ended   bool

	spare, inOrder chan *piece
	stopping       chan struct{}
	workers        sync.WaitGroup

	// current is the last piece taken, of which unread is still to be passed on.
	current *piece
	unread  []byte
}

// isWorthSplitting is true some way into a stream that has the API server's own lines.
func (d *Decoder) isWorthSplitting(in *window) bool {
	return d.options.NewPart != nil && in.isOutermost && in.err == nil && in.offset() > readBytes &&
		len(in.rest()) < pieceBytes && bytes.HasPrefix(bytes.TrimLeft(in.rest(), "\r\n"), auditOpening)
}

// split puts pieces between a window and its content.
func (d *Decoder) split(in *window) *pieces {
	if d.crew == nil {
		d.crew = newCrew(d.options.NewPart)
	}
	in.skip("\r\n")
	count := len(d.crew.pieces)
	ahead := &pieces{
		content: in.content, carried: bytes.Clone(in.rest()),
		spare: make(chan *piece, count), inOrder: make(chan *piece, count), stopping: make(chan struct{}),
	}
	in.content, in.buffer = ahead, in.buffer[:in.start]
	for _, each := range d.crew.pieces {
		ahead.spare <- each
	}
	for _, each := range d.crew.extractors {
		ahead.workers.Go(func() { ahead.work(each, &d.options) })
	}
	return ahead
}

func (p *pieces) work(e *extractor, options *Options) {
	for {
		select {
		case next := <-p.spare:
			if !p.fill(next) {
				return
			}
			next.decode(e, options)
			close(next.ready)
		case <-p.stopping:
			return
		}
	}
}

// fill reports false if the stream has ended before, or is no longer wanted.
func (p *pieces) fill(next *piece) bool {
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.ended {
		return false
	}
	buffer := next.content[:pieceBytes]
	filled := copy(buffer, p.carried)
	for next.err = nil; filled < len(buffer) && next.err == nil; {
		select {
		case <-p.stopping:
			return false // A slow pipe could take long to fill the piece.
		default:
		}
		var n int
		n, next.err = p.content.Read(buffer[filled:])
		filled += n
	}
	end := bytes.LastIndexByte(buffer[:filled], '\n') + 1
	if p.ended = next.err != nil; p.ended || end == 0 {
		end = filled
	}
	next.content, next.ready, p.carried = buffer[:end], make(chan struct{}), append(p.carried[:0], buffer[end:filled]...)
	p.inOrder <- next
	return true
}

// advance waits for the next piece, or returns how the stream has ended.
func (p *pieces) advance() error {
	if p.current != nil {
		if p.current.err != nil {
			return p.current.err
		}
		p.spare <- p.current
	}
	p.current = <-p.inOrder
	<-p.current.ready
	p.unread = p.current.content
	return nil
}

func (p *pieces) Read(into []byte) (int, error) {
	for len(p.unread) == 0 {
		if err := p.advance(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// stop returns once nothing reads the content any more. It does nothing to nil.
func (p *pieces) stop() {
	if p != nil {
		close(p.stopping)
		p.workers.Wait()
	}
}

// joinPiece takes what has been decoded of the next piece, if all before it has been
// dealt with. The rest of the piece is left for the window to read.
func (d *Decoder) joinPiece(in *window, ahead *pieces) bool {
	if len(ahead.unread) > 0 || len(bytes.TrimLeft(in.rest(), "\r\n")) > 0 || ahead.advance() != nil {
		return false
	}
	in.advance(len(in.rest()))
	next := ahead.current
	if next.lines == 0 {
		return false
	}
	d.finishEntries()
	d.noteUse()
	if d.err == nil {
		d.err = next.part.Join(d.origin, in.line)
	}
	ahead.unread = ahead.unread[next.bytes:]
	in.line, in.passed = in.line+int64(next.lines), in.passed+int64(next.bytes)
	return true
}
