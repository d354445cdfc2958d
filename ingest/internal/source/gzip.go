package source

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/auditsift/auditsift/ingest/internal/inflate"
)

// gzipMembers reads one member after another and, as gzip does, passes over NUL
// padding after any of them.
type gzipMembers struct {
	packed *bufio.Reader
	// header is used only to check and pass each member's header.
	header gzip.Reader
	member inflate.Reader
	// sum and size are those of the member so far.
	sum, size uint32
	err       error
}

func openGzip(packed io.Reader) (io.Reader, error) {
	members := &gzipMembers{packed: bufio.NewReaderSize(packed, 32<<10)}
	return members, members.next()
}

func (g *gzipMembers) next() error {
	for {
		if first, err := g.packed.Peek(1); err != nil {
			return err
		} else if first[0] != 0 {
			g.sum, g.size = 0, 0
			g.member.Reset(g.packed)
			return g.header.Reset(g.packed)
		}
		_, _ = g.packed.Discard(1) // It has been peeked at.
	}
}

func (g *gzipMembers) checkTrailer() error {
	var trailer [8]byte
	switch _, err := io.ReadFull(g.packed, trailer[:]); {
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	case err != nil:
		return err
	case binary.LittleEndian.Uint32(trailer[:]) != g.sum || binary.LittleEndian.Uint32(trailer[4:]) != g.size:
		return gzip.ErrChecksum
	}
	return nil
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && g.err == nil {
		n, err = g.member.Read(p)
		g.sum, g.size = crc32.Update(g.sum, crc32.IEEETable, p[:n]), g.size+uint32(n)
		// The end of a member comes again, once what was before it has been handed on.
		if !errors.Is(err, io.EOF) {
			g.err = err
		} else if n == 0 {
			if g.err = g.checkTrailer(); g.err == nil {
				g.err = g.next()
			}
		}
	}
	return n, g.err
}
