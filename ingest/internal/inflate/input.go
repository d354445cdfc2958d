package inflate

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// input reads bits straight out of a bufio.Reader's buffer, and leaves in that whatever it has not used.
type input struct {
	source *bufio.Reader
	// view is what source holds, of which at bytes have gone into bits.
	view []byte
	at   int
	// bits has count that are unused, from its lowest. Those above are the ones that follow.
	bits  uint64
	count uint
	// ended is why source has no more than its last bytes, which view then has with zeros after.
	ended     error
	lastBytes int
	padded    [4 * wordBytes]byte
}

const wordBytes = 8

// topUp leaves at least 56 bits. A word of view must be unread.
func topUp(view []byte, at int, bits uint64, count uint) (int, uint64, uint) {
	return at + int(63-count)/8, bits | binary.LittleEndian.Uint64(view[at:])<<(count&63), count | 56
}

func (in *input) hasWord() bool { return len(in.view)-in.at >= wordBytes }

// release gives back to source all but the bytes that have been begun.
func (in *input) release() {
	_, _ = in.source.Discard(in.at - int(in.count/8)) // They have been peeked at.
	in.view, in.at, in.count, in.ended = nil, 0, in.count%8, nil
	in.bits &= 1<<in.count - 1
}

// look makes sure of a word, as long as no bit past the end has been used.
func (in *input) look() {
	if in.hasWord() {
		return
	}
	in.release()
	view, err := in.source.Peek(wordBytes)
	if err == nil {
		in.view, _ = in.source.Peek(in.source.Buffered())
		return
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	clear(in.padded[:])
	in.view, in.ended, in.lastBytes = in.padded[:], err, copy(in.padded[:], view)
}

// overrun is an error once a bit past the end has been used.
func (in *input) overrun() error {
	if in.ended != nil && 8*in.at-int(in.count) > 8*in.lastBytes {
		return in.ended
	}
	return nil
}

// peek returns at least 56 bits, which are zeros past the end.
func (in *input) peek() uint64 {
	if in.overrun() != nil {
		return 0
	}
	in.look()
	in.at, in.bits, in.count = topUp(in.view, in.at, in.bits, in.count)
	return in.bits
}

func (in *input) take(count uint) int {
	taken := in.peek() & (1<<count - 1)
	if in.overrun() == nil {
		in.bits, in.count = in.bits>>count, in.count-count
	}
	return int(taken)
}

// toByte drops the rest of a byte, after which source can be read.
func (in *input) toByte() {
	in.release()
	in.bits, in.count = 0, 0
}
