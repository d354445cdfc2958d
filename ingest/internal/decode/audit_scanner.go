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

// scanner is a hand-written reader of compact JSON, with which [scanner.scanAudit] reads audit records.
//
// The scanner is ours because it turns a record into an event about three times as fast as
// segmentio/encoding does. BenchmarkAuditRecord measures both, and docs/performance.md has the figures.
//
// After a failure every method returns at once, so a caller need only check failed at the end.
type scanner struct {
	data []byte
	// pos is the offset in data of the next byte to read.
	pos    int
	failed bool
	// needsValidation is set once a text may be invalid UTF-8, or is longer than maxNameBytes.
	needsValidation bool
	// unescaped holds the texts that had escapes, and so cannot point into data.
	unescaped []byte
	caches    *scannerCaches
}

// fail gives up on the record. It moves to the end of the data, where nothing more can match.
func (s *scanner) fail() {
	s.pos = len(s.data)
	s.failed = true
}

// takeByte consumes c if it is next, and reports whether it did.
func (s *scanner) takeByte(c byte) bool {
	if s.pos < len(s.data) && s.data[s.pos] == c {
		s.pos++
		return true
	}
	return false
}

// expect consumes c, or fails if c is not next.
func (s *scanner) expect(c byte) {
	if !s.takeByte(c) {
		s.fail()
	}
}

// takeLiteral consumes text if it is next, and reports whether it did.
func (s *scanner) takeLiteral(text string) bool {
	if rest := s.data[s.pos:]; len(rest) >= len(text) && string(rest[:len(text)]) == text {
		s.pos += len(text)
		return true
	}
	return false
}

// takeObjectEnd consumes a closing brace if it is next. It reports whether the object has ended, or the scanner has failed.
func (s *scanner) takeObjectEnd() bool { return s.takeByte('}') || s.failed }

// endField moves from the end of a value to the next key, or to the object's closing brace.
func (s *scanner) endField() {
	if rest := s.data[s.pos:]; len(rest) > 1 && rest[0] == ',' && rest[1] == '"' {
		s.pos++
	} else if len(rest) == 0 || rest[0] != '}' {
		s.fail()
	}
}

// skipField consumes a key and its value, and returns the key.
func (s *scanner) skipField() string {
	key, isPlain := s.rawString()
	s.expect(':')
	if !isPlain {
		s.fail()
	}
	s.rawField()
	return key
}

// textField consumes a field's string value and the comma after it, and returns the string.
func (s *scanner) textField() string {
	// Nearly every text is plain and short, and has a key after it.
	if rest := s.data[s.pos:]; len(rest) > 0 && rest[0] == '"' {
		if end := skipPlainBytes(rest, 1); end <= maxNameBytes && end+3 <= len(rest) && string(rest[end:end+3]) == `","` {
			s.pos += end + len(`",`)
			return unsafeString(rest[1:end])
		}
	}
	text := s.text()
	s.endField()
	return text
}

// rawField consumes a field's value of any type and the comma after it, and returns the value's JSON.
func (s *scanner) rawField() []byte {
	start := s.pos
	s.skipValue(0)
	value := s.data[start:s.pos]
	s.endField()
	return value
}

// skipPlainBytes returns the offset, from at onwards, of the first quote, backslash, control character or byte
// beyond ASCII. It tests eight bytes at a time, and so it can stop early within the last eight bytes of data.
func skipPlainBytes(data []byte, at int) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; at+8 < len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at : at+8 : at+8])
		// Each of the three terms sets the high bit of the bytes that it looks for: quotes and control characters
		// (flipping one bit makes them neighbours), backslashes, and bytes beyond ASCII. A borrow can mark a
		// byte wrongly, but only after a byte that is marked rightly.
		quotesAndControls := (word ^ ones*('"'^' ')) - ones*(' '+1)
		backslashes := (word ^ ones*'\\') - ones
		marks := (quotesAndControls | backslashes | word) & highBits
		if marks != 0 {
			return at + bits.TrailingZeros64(marks)/8
		}
	}
	return at
}

// rawString consumes a string, and returns what is written between its quotes. isPlain is set if that
// is also the string's value, because it has only ASCII and no escapes.
func (s *scanner) rawString() (written string, isPlain bool) {
	if !s.takeByte('"') {
		s.fail()
		return "", false
	}
	data, start, at := s.data, s.pos, s.pos
	isPlain = true
	for ; at < len(data); at++ {
		at = skipPlainBytes(data, at)
		switch c := data[at]; {
		case c == '"':
			s.pos = at + 1
			return unsafeString(data[start:at]), isPlain
		case c == '\\':
			length := escapeLength(data[at+1:])
			if length == 0 {
				at = len(data)
			}
			at += length
			isPlain = false
		case c < ' ':
			at = len(data)
		case c >= utf8.RuneSelf:
			isPlain = false
		}
	}
	s.fail()
	return "", false
}

// escapeLength returns how many bytes after a backslash belong to its escape, or 0 if the escape is invalid.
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

// unsafeString returns content as a string without copying it. The string changes if content does.
func unsafeString(content []byte) string {
	return unsafe.String(unsafe.SliceData(content), len(content))
}

// text consumes a string, and returns its value.
func (s *scanner) text() string {
	start := s.pos
	written, isPlain := s.rawString()
	if len(written) > maxNameBytes {
		s.needsValidation = true
	}
	if isPlain || s.failed {
		return written
	}
	if text, ok := s.unescapeCommon(written); ok {
		return text
	}
	var text string
	s.needsValidation = true
	if !parseJSON(s.data[start:s.pos], &text) {
		s.fail()
	}
	return text
}

// unescapeCommon undoes the two common escapes: a quote in a message, and the & of a query, which Go writes
// as \u0026. It reports false for a string with any other escape, or with invalid UTF-8.
func (s *scanner) unescapeCommon(written string) (text string, ok bool) {
	start := len(s.unescaped)
	for {
		plain, rest, found := strings.Cut(written, `\`)
		s.unescaped = append(s.unescaped, plain...)
		switch {
		case !found:
			return unsafeString(s.unescaped[start:]), utf8.Valid(s.unescaped[start:])
		case rest[0] == '"':
			s.unescaped = append(s.unescaped, '"')
			written = rest[1:]
		case strings.HasPrefix(rest, "u0026"):
			s.unescaped = append(s.unescaped, '&')
			written = rest[len("u0026"):]
		default:
			return "", false
		}
	}
}

// firstText consumes a list of at least one string, and returns the first string.
func (s *scanner) firstText() string {
	s.expect('[')
	first := s.text()
	for s.takeByte(',') {
		s.rawString()
	}
	s.expect(']')
	return first
}

// statusCode consumes a whole number that has no sign and no leading zero.
func (s *scanner) statusCode() (code int32) {
	const maxDigits = 9
	start := s.pos
	for ; s.pos < len(s.data) && s.data[s.pos]-'0' <= 9; s.pos++ {
		code = 10*code + int32(s.data[s.pos]-'0')
	}
	if digits := s.pos - start; digits == 0 || digits > maxDigits || digits > 1 && s.data[start] == '0' {
		s.fail()
	}
	return code
}

// skipValue consumes a value of any type, and checks that it is valid. depth is how deeply the value is nested.
func (s *scanner) skipValue(depth int) {
	const deepest = 64
	if s.pos == len(s.data) || depth > deepest {
		s.fail()
		return
	}
	switch s.data[s.pos] {
	case '"':
		s.rawString()
	case '{':
		s.pos++
		if s.takeByte('}') {
			return
		}
		for {
			s.rawString()
			s.expect(':')
			s.skipValue(depth + 1)
			if !s.takeByte(',') {
				break
			}
		}
		s.expect('}')
	case '[':
		s.pos++
		if s.takeByte(']') {
			return
		}
		for {
			s.skipValue(depth + 1)
			if !s.takeByte(',') {
				break
			}
		}
		s.expect(']')
	default:
		length := bytes.IndexAny(s.data[s.pos:], ",]}")
		if length <= 0 || !isLiteral(s.data[s.pos:s.pos+length]) {
			s.fail()
			return
		}
		s.pos += length
	}
}

// isLiteral reports whether a word is true, false, null or a number, with no space around it.
func isLiteral(word []byte) bool {
	switch string(word) {
	case "true", "false", "null":
		return true
	}
	return word[0] > ' ' && word[len(word)-1] > ' ' && json.Valid(word)
}
