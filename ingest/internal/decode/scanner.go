package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// scanner reads compact JSON. After a failure every method returns at once.
type scanner struct {
	data   []byte
	at     int
	failed bool
}

func (s *scanner) fail() { s.at, s.failed = len(s.data), true }

// take passes c if it is next.
func (s *scanner) take(c byte) bool {
	if s.at < len(s.data) && s.data[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) need(c byte) {
	if !s.take(c) {
		s.fail()
	}
}

// firstKey opens an object. It and nextKey return "" at its end.
func (s *scanner) firstKey() string {
	if s.need('{'); s.take('}') {
		return ""
	}
	return s.key()
}

func (s *scanner) nextKey() string {
	if s.take(',') {
		return s.key()
	}
	s.need('}')
	return ""
}

func (s *scanner) key() string {
	key, isPlain := s.quoted()
	if s.need(':'); !isPlain || key == "" || s.failed {
		s.fail()
		return ""
	}
	return key
}

// quoted passes a string, and returns it as it is written. isPlain is set if that
// is also what it means: it has no escape, and only ASCII.
func (s *scanner) quoted() (written string, isPlain bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if !s.take('"') {
		s.fail()
		return "", false
	}
	data, start, at := s.data, s.at, s.at
	for isPlain = true; at < len(data); at++ {
		// Eight bytes at a time, up to a quote, a backslash, a control character or
		// one past ASCII. A borrow can mark a byte wrongly only after one that is right.
		for ; at+8 < len(data); at += 8 {
			word := binary.LittleEndian.Uint64(data[at:])
			if marks := (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ') | word) & highs; marks != 0 {
				at += bits.TrailingZeros64(marks) / 8
				break
			}
		}
		switch c := data[at]; {
		case c == '"':
			s.at = at + 1
			return unsafe.String(unsafe.SliceData(data[start:]), at-start), isPlain
		case c == '\\':
			length := escapeLength(data[at+1:])
			if length == 0 {
				at = len(data)
			}
			at, isPlain = at+length, false
		case c < ' ':
			at = len(data)
		case c >= utf8.RuneSelf:
			isPlain = false
		}
	}
	s.fail()
	return "", false
}

// escapeLength is how much follows a backslash, or 0 if that is no escape.
func escapeLength(after []byte) int {
	switch {
	case len(after) > 0 && strings.IndexByte(`"\/bfnrt`, after[0]) >= 0:
		return 1
	case len(after) < 5 || after[0] != 'u':
		return 0
	}
	for _, c := range after[1:5] {
		if (c < '0' || c > '9') && (c|' ' < 'a' || c|' ' > 'f') {
			return 0
		}
	}
	return 5
}

func (s *scanner) text() string {
	start := s.at
	written, isPlain := s.quoted()
	if isPlain || s.failed {
		return written
	}
	// Go writes the & of every query as an escape.
	if plain := strings.ReplaceAll(written, `\u0026`, "&"); !strings.Contains(plain, `\`) && utf8.ValidString(plain) {
		return plain
	}
	var unescaped string
	if !parse(s.data[start:s.at], &unescaped) {
		s.fail()
	}
	return unescaped
}

// firstText reads a list of at least one string.
func (s *scanner) firstText() string {
	s.need('[')
	first := s.text()
	for s.take(',') {
		s.quoted()
	}
	s.need(']')
	return first
}

func (s *scanner) code() (code int32) {
	const mostDigits = 9
	start := s.at
	for ; s.at < len(s.data) && s.data[s.at]-'0' <= 9; s.at++ {
		code = 10*code + int32(s.data[s.at]-'0')
	}
	if digits := s.at - start; digits == 0 || digits > mostDigits || digits > 1 && s.data[start] == '0' {
		s.fail()
	}
	return code
}

func (s *scanner) raw() []byte {
	start := s.at
	s.skip(0)
	return s.data[start:s.at]
}

// skip passes any value, and checks it.
func (s *scanner) skip(depth int) {
	const deepest = 64
	if s.at == len(s.data) || depth > deepest {
		s.fail()
		return
	}
	switch s.data[s.at] {
	case '"':
		s.quoted()
	case '{':
		if s.at++; s.take('}') {
			return
		}
		for more := true; more; more = s.take(',') {
			s.quoted()
			s.need(':')
			s.skip(depth + 1)
		}
		s.need('}')
	case '[':
		if s.at++; s.take(']') {
			return
		}
		for more := true; more; more = s.take(',') {
			s.skip(depth + 1)
		}
		s.need(']')
	default:
		length := bytes.IndexAny(s.data[s.at:], ",]}")
		if length <= 0 || !isLiteral(s.data[s.at:s.at+length]) {
			s.fail()
			return
		}
		s.at += length
	}
}

func isLiteral(word []byte) bool {
	return word[0] > ' ' && word[len(word)-1] > ' ' && json.Valid(word)
}
