package source

import (
	"io"
)

// ahead unpacks a stream on another core while its reader works on what came before.
type ahead struct {
	chunks chan chunk
	spare  chan []byte
	stop   chan struct{}
	chunk
	unread []byte
}

type chunk struct {
	content []byte
	err     error
}

const aheadChunks, aheadBytes = 4, 512 << 10

// readAhead owns content until Close has returned.
func readAhead(content io.Reader) *ahead {
	a := &ahead{chunks: make(chan chunk, aheadChunks), spare: make(chan []byte, aheadChunks), stop: make(chan struct{})}
	for range aheadChunks {
		a.spare <- make([]byte, aheadBytes)
	}
	go func() {
		defer close(a.chunks)
		for err := error(nil); err == nil; {
			select {
			case buffer := <-a.spare:
				filled := 0
				for filled < len(buffer) && err == nil {
					var n int
					n, err = content.Read(buffer[filled:])
					filled += n
				}
				a.chunks <- chunk{buffer[:filled], err}
			case <-a.stop:
				return
			}
		}
	}()
	return a
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.unread) == 0 {
		if a.err != nil {
			return 0, a.err
		}
		if a.content != nil {
			a.spare <- a.content[:cap(a.content)]
		}
		a.chunk = <-a.chunks
		a.unread = a.content
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

func (a *ahead) Close() {
	close(a.stop)
	for range a.chunks { // Draining is how it waits for the reader to end.
	}
}
