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
	// isWild is set once a text may be invalid UTF-8, or is longer than a name can be.
	isWild bool
	// unescaped holds the texts that could not point into data.
	unescaped []byte
	caches    *caches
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

// literal passes text if it is next.
func (s *scanner) literal(text string) bool {
	if rest := s.data[s.at:]; len(rest) >= len(text) && string(rest[:len(text)]) == text {
		s.at += len(text)
		return true
	}
	return false
}

// closes passes the end of an object, and reports whether there is no more to read of it.
func (s *scanner) closes() bool { return s.take('}') || s.failed }

// endField moves from the end of a value to the next key, or to the end of the object.
func (s *scanner) endField() {
	if rest := s.data[s.at:]; len(rest) > 1 && rest[0] == ',' && rest[1] == '"' {
		s.at++
	} else if len(rest) == 0 || rest[0] != '}' {
		s.fail()
	}
}

// skipField passes a key and its value, and returns the key.
func (s *scanner) skipField() string {
	key, isPlain := s.quoted()
	if s.need(':'); !isPlain {
		s.fail()
	}
	s.rawField()
	return key
}

func (s *scanner) textField() string {
	// Nearly every text is plain and short, and has a key after it.
	if rest := s.data[s.at:]; len(rest) > 0 && rest[0] == '"' {
		if end := plainUntil(rest, 1); end <= maxNameBytes && end+3 <= len(rest) && string(rest[end:end+3]) == `","` {
			s.at += end + len(`",`)
			return asText(rest[1:end])
		}
	}
	text := s.text()
	s.endField()
	return text
}

func (s *scanner) rawField() []byte {
	start := s.at
	s.skip(0)
	value := s.data[start:s.at]
	s.endField()
	return value
}

// plainUntil goes eight bytes at a time, up to a quote, a backslash, a control character
// or one past ASCII. It stops short in the last eight bytes of data.
func plainUntil(data []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 < len(data); at += 8 {
		// Flipping one bit puts the quote next to the control characters. A borrow can
		// mark a byte wrongly only after one that is right.
		word := binary.LittleEndian.Uint64(data[at : at+8 : at+8])
		if marks := (((word ^ ones*('"'^' ')) - ones*(' '+1)) | ((word ^ ones*'\\') - ones) | word) & highs; marks != 0 {
			return at + bits.TrailingZeros64(marks)/8
		}
	}
	return at
}

// quoted passes a string, and returns it as it is written. isPlain is set if that
// is also what it means: it has no escape, and only ASCII.
func (s *scanner) quoted() (written string, isPlain bool) {
	if !s.take('"') {
		s.fail()
		return "", false
	}
	data, start, at := s.data, s.at, s.at
	for isPlain = true; at < len(data); at++ {
		at = plainUntil(data, at)
		switch c := data[at]; {
		case c == '"':
			s.at = at + 1
			return asText(data[start:at]), isPlain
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
	case len(after) > 0 && (after[0] == '"' || strings.IndexByte(`\/bfnrt`, after[0]) >= 0):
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

// asText shares its bytes with content.
func asText(content []byte) string { return unsafe.String(unsafe.SliceData(content), len(content)) }

func (s *scanner) text() string {
	start := s.at
	written, isPlain := s.quoted()
	if len(written) > maxNameBytes {
		s.isWild = true
	}
	if isPlain || s.failed {
		return written
	}
	if text, ok := s.unescapeUsual(written); ok {
		return text
	}
	var text string
	if s.isWild = true; !parse(s.data[start:s.at], &text) {
		s.fail()
	}
	return text
}

// unescapeUsual knows the quotes in a message, and the & of a query, which Go writes as an escape.
func (s *scanner) unescapeUsual(written string) (text string, ok bool) {
	start := len(s.unescaped)
	for {
		plain, rest, found := strings.Cut(written, `\`)
		switch s.unescaped = append(s.unescaped, plain...); {
		case !found:
			return asText(s.unescaped[start:]), utf8.Valid(s.unescaped[start:])
		case rest[0] == '"':
			s.unescaped, written = append(s.unescaped, '"'), rest[1:]
		case strings.HasPrefix(rest, "u0026"):
			s.unescaped, written = append(s.unescaped, '&'), rest[len("u0026"):]
		default:
			return "", false
		}
	}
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
	switch string(word) {
	case "true", "false", "null":
		return true
	}
	return word[0] > ' ' && word[len(word)-1] > ' ' && json.Valid(word)
}
