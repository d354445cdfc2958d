package decode

import (
	"bytes"
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const jsonSpace = " \t\r\n"

// startsJSON reports whether a line starts with an object or a list of objects, and not with text in brackets.
func startsJSON(head []byte) bool {
	head = bytes.TrimLeft(head, " \t")
	if len(head) == 0 {
		return false
	}
	inside := bytes.TrimLeft(head[1:], jsonSpace)
	switch head[0] {
	case '{':
		return len(inside) == 0 || inside[0] == '"' || inside[0] == '}'
	case '[':
		return len(inside) == 0 || inside[0] == '{' || inside[0] == '[' || inside[0] == ']'
	}
	return false
}

// jsonResult says why the reading of some JSON stopped.
type jsonResult int

const (
	jsonComplete jsonResult = iota
	// jsonAtList means that the reading stopped just inside a list under one of listKeys.
	jsonAtList
	jsonBroken
	jsonTooLong
	jsonTooDeep
)

var skipReasonOf = map[jsonResult]string{jsonBroken: Malformed, jsonTooLong: TooLong, jsonTooDeep: TooDeep}

// decodeJSON decodes the JSON value at the start of the window, and always moves the window on. If the value
// is broken, only the rest of the line on which the broken record began is skipped.
func (d *Decoder) decodeJSON(in *window) {
	in.skipAny(" \t")
	firstLine := in.line
	start := valueStartOf(in)
	result := d.readValue(in, 0)
	if result == jsonComplete {
		d.noteLayout(in, firstLine, start)
		return
	}
	d.finishEntry()
	d.skip(skipReasonOf[result], in.line)
	// The lines that a broken record seemed to include are read again, since they may be good records.
	// Without a limit on that, nested openings would take quadratic time.
	const maxRetries = 8
	in.retries++
	if in.retries > maxRetries && in.offset() < in.brokenAt {
		in.advance(int(in.brokenAt - in.offset()))
	}
	if result == jsonBroken && advanceToRecordOnLine(in) {
		return
	}
	in.takeLine()
}

// advanceToRecordOnLine moves the window to the next audit record on the current line, and reports whether
// there is one. An API server that crashed in mid-line starts its next record on the same line.
func advanceToRecordOnLine(in *window) bool {
	searched := 1
	for reach := sniffBytes; searched <= MaxRecordBytes; reach *= 2 {
		line, isWhole := in.peekLine(min(reach, MaxRecordBytes))
		if next := bytes.Index(line[min(searched, len(line)):], logRecordPrefix); next >= 0 {
			in.advance(searched + next)
			return true
		}
		if isWhole {
			break
		}
		searched = max(1, reach-len(logRecordPrefix))
	}
	return false
}

// valueStart is how a JSON value starts, which decides what a reproduce command needs in order to read it.
type valueStart int

const (
	startsAsObject valueStart = iota
	// startsIndented means that the opening bracket is alone on its line.
	startsIndented
	startsAsList
)

func valueStartOf(in *window) valueStart {
	switch start := in.rest(); {
	case len(start) > 1 && (start[1] == '\n' || start[1] == '\r'):
		return startsIndented
	case len(start) > 0 && start[0] == '[':
		return startsAsList
	}
	return startsAsObject
}

// noteLayout consumes the separators after a value on its line, and notes the form in which the value was laid out.
func (d *Decoder) noteLayout(in *window, firstLine int64, start valueStart) {
	isOnOneLine := in.line == firstLine
	hasMore := in.skipAny(" \t,")
	hasNeighbour := hasMore && in.rest()[0] == '{'
	switch {
	case start == startsIndented:
		d.noteForm(auditsiftv1.Form_FORM_INDENTED)
	case !isOnOneLine || hasNeighbour:
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
	case start == startsAsList:
		d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
	}
}

// readValue decodes an object or a list that is inside depth lists. If that fails, the window is left
// at the record that failed.
func (d *Decoder) readValue(in *window, depth int) jsonResult {
	switch {
	case depth > MaxEnvelopes:
		return jsonTooDeep
	case in.rest()[0] == '[':
		in.advance(1)
		return d.readItems(in, depth)
	case in.rest()[0] != '{':
		return jsonBroken
	}
	if d.decodeAuditInPlace(in) {
		return jsonComplete
	}
	return d.readObject(in, depth)
}

// readObject decodes an object as one record or, if it has lists under listKeys, decodes their items one by one.
func (d *Decoder) readObject(in *window, depth int) jsonResult {
	length, result := measureObject(in, 0, listKeys, MaxRecordBytes)
	if result == jsonComplete {
		d.decodeObject(in.rest()[:length], in.line, logTime{})
	}
	if result == jsonAtList {
		outerOrigin, outerProducer := d.origin, d.producer
		defer func() { d.origin, d.producer = outerOrigin, outerProducer }()
		if !bytes.Contains(in.rest()[:length], []byte(`"items"`)) {
			d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
		}
		isWanted := d.readListHeader(in, length)
		if !isWanted {
			length, result = measureObject(in, 0, nil, MaxRecordBytes)
		}
	}
	for result == jsonAtList {
		in.advance(length)
		result = d.readItems(in, depth)
		if result != jsonComplete {
			return result
		}
		length, result = measureObject(in, 1, listKeys, MaxRecordBytes)
	}
	end := in.offset() + int64(length)
	switch {
	case result == jsonComplete:
		in.advance(length)
	case in.offset() >= in.brokenAt:
		in.brokenAt = end
		in.retries = 0
	default:
		in.brokenAt = max(in.brokenAt, end)
	}
	return result
}

// readItems decodes a list, from after its opening bracket to after its closing one.
func (d *Decoder) readItems(in *window, depth int) jsonResult {
	// Numbers are passed over, because Fluent Bit puts a time before each record.
	const number = "0123456789.eE+-"
	for d.err == nil && in.skipAny(jsonSpace+","+number) {
		if in.rest()[0] == ']' {
			in.advance(1)
			return jsonComplete
		}
		if result := d.readValue(in, depth+1); result != jsonComplete {
			return result
		}
	}
	return jsonBroken
}

// measureObject returns the number of bytes up to the end of the current object, or up to the first item of a
// list that the object has under one of keys. It consumes nothing. depth is 0 at the object's opening brace, and
// 1 among its fields. It checks only enough to notice that the object was cut: a line break in a string, or
// a line that cannot continue the one before.
func measureObject(in *window, depth int, keys []string, limit int) (int, jsonResult) {
	var inString, escaped, lineStart bool
	var keyStart, keyEnd, at int
	for ; at < len(in.rest()) || in.grow(); at++ {
		c := in.rest()[at]
		switch {
		case at >= limit:
			return at, jsonTooLong
		case inString && c == '\n':
			return at, jsonBroken
		case escaped:
			escaped = false
			continue
		case inString:
			escaped = c == '\\'
			inString = c != '"'
			keyEnd = at
			continue
		case c == '\n':
			if bytes.HasPrefix(in.peek(at + 3)[at:], []byte("\n{\"")) {
				return at, jsonBroken
			}
			lineStart = true
			continue
		case c == ' ', c == '\t', c == '\r':
			continue
		case lineStart && !bytes.ContainsRune([]byte(`"{}[],:-0123456789tfn`), rune(c)):
			return at, jsonBroken
		}
		lineStart = false
		switch c {
		case '"':
			inString = true
			keyStart = at + 1
		case '[', '{':
			if c == '[' && depth == 1 && slices.Contains(keys, string(in.rest()[keyStart:keyEnd])) {
				return at + 1, jsonAtList
			}
			depth++
			if depth > MaxJSONDepth {
				return at, jsonTooDeep
			}
		case ']', '}':
			depth--
			if depth == 0 {
				return at + 1, jsonComplete
			}
		}
	}
	return at, jsonBroken
}
