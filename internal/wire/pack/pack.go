// Package pack writes numbers and texts one after another, with no tags, for data that is kept in bulk.
// The functions append values, and a [Reader] reads them back in the same order.
//
// Released stores hold data in these encodings, so none of the encodings can change.
package pack

import "encoding/binary"

// Uint appends an unsigned varint, which takes fewer bytes the smaller the number is.
func Uint(out []byte, number uint64) []byte { return binary.AppendUvarint(out, number) }

// Int appends a signed varint, which takes fewer bytes the nearer the number is to zero.
func Int(out []byte, number int64) []byte { return binary.AppendVarint(out, number) }

// Bool appends one byte: 1 for true and 0 for false.
func Bool(out []byte, isSet bool) []byte {
	if isSet {
		return append(out, 1)
	}
	return append(out, 0)
}

// Text appends a length and then the text.
func Text[T string | []byte](out []byte, text T) []byte {
	return append(Uint(out, uint64(len(text))), text...)
}

// Reader reads values in the order in which they were appended. The texts that it returns
// are not copies: they share their memory with Rest.
type Reader[T string | []byte] struct {
	// Rest is what has not been read yet.
	Rest T
	// Short is set once a read has gone past the end. Such a read returns a zero value.
	Short bool
}

// Uint reads what [Uint] wrote.
func (r *Reader[T]) Uint() (number uint64) {
	// binary.Uvarint cannot read from a string.
	for i, shift := 0, uint(0); i < len(r.Rest); i, shift = i+1, shift+7 {
		c := r.Rest[i]
		number |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			r.Rest = r.Rest[i+1:]
			return number
		}
	}
	r.Rest = r.Rest[:0]
	r.Short = true
	return 0
}

// Int reads what [Int] wrote.
func (r *Reader[T]) Int() int64 {
	number := r.Uint()
	return int64(number>>1) ^ -int64(number&1)
}

// Bool reads what [Bool] wrote.
func (r *Reader[T]) Bool() bool { return r.Uint() == 1 }

// Text reads what [Text] wrote.
func (r *Reader[T]) Text() T {
	// This is a fast path: nearly every length takes one byte.
	if rest := r.Rest; len(rest) > 0 && rest[0] < 0x80 && int(rest[0]) < len(rest) {
		end := 1 + int(rest[0])
		r.Rest = rest[end:]
		return rest[1:end]
	}
	return r.Take(r.Uint())
}

// Take reads the next length bytes.
func (r *Reader[T]) Take(length uint64) T {
	if length > uint64(len(r.Rest)) {
		r.Rest = r.Rest[:0]
		r.Short = true
		return r.Rest
	}
	taken := r.Rest[:length]
	r.Rest = r.Rest[length:]
	return taken
}
