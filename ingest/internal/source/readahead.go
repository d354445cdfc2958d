package source

import "io"

const (
	readAheadChunks     = 4
	readAheadChunkBytes = 512 << 10
)

// readAhead reads a stream in a goroutine of its own, so that one core decompresses
// while another decodes what came before.
type readAhead struct {
	filled chan chunk
	free   chan []byte
	stop   chan struct{}
	// current is the chunk that Read is handing out, and unread is what is left of its content.
	current chunk
	unread  []byte
}

// chunk is a part of the stream, and the error that followed the part, if any.
type chunk struct {
	content []byte
	err     error
}

// newReadAhead starts reading content. Nothing else may use content until Close has returned.
func newReadAhead(content io.Reader) *readAhead {
	r := &readAhead{
		filled: make(chan chunk, readAheadChunks),
		free:   make(chan []byte, readAheadChunks),
		stop:   make(chan struct{}),
	}
	for range readAheadChunks {
		r.free <- make([]byte, readAheadChunkBytes)
	}
	go r.fill(content)
	return r
}

func (r *readAhead) fill(content io.Reader) {
	defer close(r.filled)
	for {
		select {
		case buffer := <-r.free:
			next := readChunk(content, buffer)
			r.filled <- next
			if next.err != nil {
				return
			}
		case <-r.stop:
			return
		}
	}
}

// readChunk fills buffer. It does not use io.ReadFull, which would report the end of a whole
// stream with the same error that a decompressor gives for a stream that is cut short.
func readChunk(content io.Reader, buffer []byte) chunk {
	size := 0
	for size < len(buffer) {
		n, err := content.Read(buffer[size:])
		size += n
		if err != nil {
			return chunk{buffer[:size], err}
		}
	}
	return chunk{content: buffer}
}

func (r *readAhead) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.current.err != nil {
			return 0, r.current.err
		}
		if used := r.current.content; used != nil {
			r.free <- used[:cap(used)]
		}
		r.current = <-r.filled
		r.unread = r.current.content
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Close stops the goroutine and waits for it to end.
func (r *readAhead) Close() {
	close(r.stop)
	for range r.filled { // The goroutine closes the channel when it ends.
	}
}
