// Package pack writes numbers and texts one after another with no tags, for
// what is kept in bulk. Stores hold some of that, so no encoding here can change.
package pack

import "encoding/binary"

// Uint appends a number, in fewer bytes the smaller it is.
func Uint(out []byte, number uint64) []byte { return binary.AppendUvarint(out, number) }

// Int appends a number, in fewer bytes the nearer it is to zero.
func Int(out []byte, number int64) []byte { return Uint(out, uint64(number<<1^number>>63)) }

// Bool appends a byte.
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

// Reader takes back what was appended, in the same order. Past the end it
// gives zeros, and says so in Short. Its texts are parts of Rest.
type Reader[T string | []byte] struct {
	Rest  T
	Short bool
}

// Uint reads what [Uint] wrote.
func (r *Reader[T]) Uint() (number uint64) {
	for i, shift := 0, uint(0); i < len(r.Rest); i, shift = i+1, shift+7 {
		c := r.Rest[i]
		if number |= uint64(c&0x7f) << (shift & 63); c < 0x80 {
			r.Rest = r.Rest[i+1:]
			return number
		}
	}
	r.Rest, r.Short = r.Rest[:0], true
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
	// Nearly every length takes one byte.
	if rest := r.Rest; len(rest) > 0 && rest[0] < 0x80 && int(rest[0]) < len(rest) {
		end := 1 + int(rest[0])
		r.Rest = rest[end:]
		return rest[1:end]
	}
	return r.Take(r.Uint())
}

// Take reads so many bytes.
func (r *Reader[T]) Take(length uint64) (taken T) {
	if length > uint64(len(r.Rest)) {
		r.Rest, r.Short = r.Rest[:0], true
		return r.Rest
	}
	taken, r.Rest = r.Rest[:length], r.Rest[length:]
	return taken
}
