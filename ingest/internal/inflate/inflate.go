// Package inflate reads DEFLATE, as RFC 1951 has it. The libraries take their input a byte at
// a time, which makes them the slowest stage by far in reading a gzipped log. This takes eight,
// and so waits for that many, or for the end, even after a flush. FuzzInflate holds it to the
// standard library's results.
package inflate

import (
	"bufio"
	"cmp"
	"errors"
	"io"
)

const (
	historyBytes = 32 << 10
	longestMatch = 258
	// stride is how much of a match is copied at once, even past its end.
	stride = 16
	// fullAt is how much of a reader's buffer one round fills, give or take a match.
	fullAt = historyBytes + 96<<10
)

// ErrCorrupt is for input that is not DEFLATE.
var ErrCorrupt = errors.New("its compressed data is corrupt")

// Reader is ready to use after a Reset.
type Reader struct {
	in input
	// out holds history, and then from read to written what is still to be read.
	out           [fullAt + longestMatch + stride]byte
	read, written int
	err           error

	// Between blocks, codes is nil and storedLeft 0.
	codes      *codes
	storedLeft int
	isLast     bool
	own        codes
}

// Reset starts on a stream. Once that has been read to its end, source is at the byte after it.
// An error of the source must come again on its next read.
func (r *Reader) Reset(source *bufio.Reader) {
	r.in, r.read, r.written, r.err, r.codes, r.storedLeft, r.isLast = input{source: source}, 0, 0, nil, nil, 0, false
}

func (r *Reader) Read(into []byte) (int, error) {
	for r.read == r.written && r.err == nil {
		if r.written >= fullAt {
			r.written = copy(r.out[:], r.out[r.written-historyBytes:r.written])
			r.read = r.written
		}
		r.err = r.step()
	}
	n := copy(into, r.out[r.read:r.written])
	if r.read += n; r.read < r.written {
		return n, nil
	}
	return n, r.err
}

func (r *Reader) step() error {
	switch {
	case r.codes != nil:
		return r.readCoded()
	case r.storedLeft > 0:
		n, err := r.in.source.Read(r.out[r.written:min(fullAt, r.written+r.storedLeft)])
		if r.written, r.storedLeft = r.written+n, r.storedLeft-n; n > 0 {
			return nil
		} else if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	case r.isLast:
		r.in.toByte()
		return io.EOF
	case r.readHeader():
		return r.in.overrun()
	}
	return cmp.Or(r.in.overrun(), ErrCorrupt)
}

func (r *Reader) readHeader() (isValid bool) {
	const stored, fixed, dynamic = 0, 1, 2
	r.isLast = r.in.take(1) == 1
	switch r.in.take(2) {
	case stored:
		r.in.take(r.in.count % 8)
		if r.storedLeft = r.in.take(16); r.in.take(16) != r.storedLeft^0xffff || r.in.overrun() != nil {
			return false
		}
		r.in.toByte()
		return true
	case fixed:
		r.codes = fixedCodes()
		return true
	case dynamic:
		r.codes = &r.own
		return r.readCodes()
	}
	return false
}

func (r *Reader) readCodes() (isValid bool) {
	const mostLiterals, mostDistances = 286, 30
	literals, distanceCount, lengthCount := 257+r.in.take(5), 1+r.in.take(5), 4+r.in.take(4)
	var ofLengths [19]uint8
	for _, symbol := range []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:lengthCount] {
		ofLengths[symbol] = uint8(r.in.take(3))
	}
	lengthCode := &r.own.distances
	if literals > mostLiterals || distanceCount > mostDistances || !lengthCode.build(ofLengths[:], codeLengths) {
		return false
	}
	lengths := make([]uint8, 0, 512)
	for len(lengths) < literals+distanceCount {
		m := lengthCode.next(r.in.peek())
		r.in.take(m.length())
		length, times := uint8(0), 1
		switch {
		case m&isInvalid != 0, m.value() == 16 && len(lengths) == 0:
			return false
		case m.value() == 16:
			length, times = lengths[len(lengths)-1], 3+r.in.take(2)
		case m.value() == 17:
			times = 3 + r.in.take(3)
		case m.value() == 18:
			times = 11 + r.in.take(7)
		default:
			length = uint8(m.value())
		}
		for range times {
			lengths = append(lengths, length)
		}
	}
	return len(lengths) == literals+distanceCount && r.own.literals.build(lengths[:literals], literalsAndLengths) && r.own.distances.build(lengths[literals:], distances)
}

// readCoded goes on until the block ends, out is full or more input has to be waited for.
func (r *Reader) readCoded() error {
	if r.in.look(); r.in.ended == nil {
		return r.readSymbols(fullAt)
	}
	// At the very end, what each symbol gives stands only if its bits were there.
	before := r.written
	err := r.readSymbols(before + 1)
	if cut := r.in.overrun(); cut != nil {
		r.written, err = before, cut
	}
	return err
}

// readSymbols is where the time goes, and so keeps its state in local variables.
func (r *Reader) readSymbols(until int) (err error) {
	view, at, bits, count := r.in.view, r.in.at, r.in.bits, r.in.count
	out, written, literals, distances := &r.out, r.written, &r.codes.literals, &r.codes.distances
	for written < until && len(view)-at >= wordBytes {
		// That is enough for a length and a distance with their extra bits, or for several literals.
		at, bits, count = topUp(view, at, bits, count)
		m := literals.table[bits%(1<<tableBits)]
		if m&isLiteral != 0 {
			for ; m&isLiteral != 0 && count >= 2*tableBits && written < until; m = literals.table[bits%(1<<tableBits)] {
				out[written], written, bits, count = byte(m.value()), written+1, bits>>m.length(), count-m.length()
			}
			continue
		}
		if m == 0 {
			m = literals.search(bits)
		}
		if bits, count = bits>>m.length(), count-m.length(); m&isLiteral != 0 {
			out[written], written = byte(m.value()), written+1
			continue
		}
		if m&(isEnd|isInvalid) != 0 {
			if r.codes = nil; m&isInvalid != 0 {
				err = ErrCorrupt
			}
			break
		}
		length := m.value() + int(bits&(1<<m.extraBits()-1))
		bits, count = bits>>m.extraBits(), count-m.extraBits()
		m = distances.next(bits)
		bits, count = bits>>m.length(), count-m.length()
		from := written - m.value() - int(bits&(1<<m.extraBits()-1))
		if bits, count = bits>>m.extraBits(), count-m.extraBits(); from < 0 || m&isInvalid != 0 {
			err = ErrCorrupt
			break
		}
		end := written + length
		for ; written < end && written-from >= stride; written, from = written+stride, from+stride {
			*(*[stride]byte)(out[written:]) = [stride]byte(out[from:])
		}
		// A match can reach into itself, and then repeats what it has.
		for ; written < end; written, from = written+1, from+1 {
			out[written] = out[from]
		}
		written = end
	}
	r.in.at, r.in.bits, r.in.count, r.written = at, bits, count, written
	return err
}
