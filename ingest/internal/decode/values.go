package decode

import (
	"bytes"
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	jsonSpace = " \t\r\n"
	// MaxJSONDepth bounds the nesting of a record. It is the API server's own limit.
	MaxJSONDepth = 10_000
)

// These are how the API server begins each line of its log, and each item that it posts to a webhook.
var auditOpening, itemOpening = []byte(`{"kind":"Event","apiVersion":"audit.k8s.io/`), []byte(`{"level":"`)

// startsJSON tells an object, or a list of them, from text in brackets.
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

// stop is how a stretch of JSON ended.
type stop int

const (
	atEnd stop = iota
	atList
	broken
	tooLong
	tooDeep
)

// values reads the JSON value at the window's start. If it is broken, the rest
// of the line on which the broken record began is skipped and no more.
func (d *Decoder) values(in *window) {
	in.skip(" \t")
	firstLine, opening := in.line, openingOf(in)
	result := d.value(in, 0)
	if result == atEnd {
		d.noteLayout(in, firstLine, opening)
		return
	}
	d.finishEntry()
	d.skip(map[stop]string{broken: Malformed, tooLong: TooLong, tooDeep: TooDeep}[result], in.line)
	// Looking again inside what broke is what saves the next line. Without an end
	// to it, nested openings would take quadratic time.
	const mostRetries = 8
	if in.retries++; in.retries > mostRetries && in.offset() < in.brokenAt {
		in.advance(int(in.brokenAt - in.offset()))
	}
	// A writer that crashed in mid-line starts its next record on the same one.
	for searched, reach := 1, sniffBytes; result == broken && searched <= MaxRecordBytes; reach *= 2 {
		line, whole := in.peekLine(min(reach, MaxRecordBytes))
		if next := bytes.Index(line[min(searched, len(line)):], auditOpening); next >= 0 {
			in.advance(searched + next)
			return
		}
		if searched = max(1, reach-len(auditOpening)); whole {
			break
		}
	}
	in.takeLine()
}

// opening is how a value starts, which decides what a reproduce command needs in order to read it.
type opening int

const (
	likeARecord opening = iota
	loneBracket
	likeAList
)

func openingOf(in *window) opening {
	switch start := in.rest(); {
	case len(start) > 1 && (start[1] == '\n' || start[1] == '\r'):
		return loneBracket
	case len(start) > 0 && start[0] == '[':
		return likeAList
	}
	return likeARecord
}

// noteLayout passes what follows a value on its line, and notes how the value was laid out.
func (d *Decoder) noteLayout(in *window, firstLine int64, start opening) {
	isOnOneLine := in.line == firstLine
	hasNeighbour := in.skip(" \t,") && in.rest()[0] == '{'
	switch {
	case start == loneBracket:
		d.noteForm(auditsiftv1.Form_FORM_INDENTED)
	case !isOnOneLine || hasNeighbour:
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
	case start == likeAList:
		d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
	}
}

// value reads an object or a list. If that fails, the window is left at the
// record in question.
func (d *Decoder) value(in *window, depth int) stop {
	switch {
	case depth > MaxEnvelopes:
		return tooDeep
	case in.rest()[0] == '[':
		in.advance(1)
		return d.items(in, depth)
	case in.rest()[0] != '{':
		return broken
	case d.ownRecord(in):
		return atEnd
	}
	return d.object(in, depth)
}

func (d *Decoder) object(in *window, depth int) stop {
	length, result := measure(in, 0, listKeys, MaxRecordBytes)
	if result == atEnd {
		d.record(in.rest()[:length], in.line, logTime{})
	}
	if result == atList {
		outer, outerWriter := d.origin, d.writer
		defer func() { d.origin, d.writer = outer, outerWriter }()
		if !bytes.Contains(in.rest()[:length], []byte(`"items"`)) {
			d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
		}
		if !d.openList(in, length) {
			length, result = measure(in, 0, nil, MaxRecordBytes)
		}
	}
	for result == atList {
		in.advance(length)
		if result = d.items(in, depth); result != atEnd {
			return result
		}
		length, result = measure(in, 1, listKeys, MaxRecordBytes)
	}
	if end := in.offset() + int64(length); result == atEnd {
		in.advance(length)
	} else if in.offset() >= in.brokenAt {
		in.brokenAt, in.retries = end, 0
	} else {
		in.brokenAt = max(in.brokenAt, end)
	}
	return result
}

// items reads a list from after its opening bracket to after its closing one.
func (d *Decoder) items(in *window, depth int) stop {
	// Fluent Bit puts a time before each record.
	const number = "0123456789.eE+-"
	for d.err == nil && in.skip(jsonSpace+","+number) {
		if in.rest()[0] == ']' {
			in.advance(1)
			return atEnd
		}
		if result := d.value(in, depth+1); result != atEnd {
			return result
		}
	}
	return broken
}

// measure finds how far it is to the end of the current object, or into a list
// that is its field under one of the keys. It checks only enough to notice that
// the object was cut: a line break in a string, or a line that cannot go on from
// the one before.
func measure(in *window, depth int, keys []string, limit int) (int, stop) {
	var inString, escaped, lineStart bool
	var keyStart, keyEnd, at int
	for ; at < len(in.rest()) || in.grow(); at++ {
		c := in.rest()[at]
		switch {
		case at >= limit:
			return at, tooLong
		case inString && c == '\n':
			return at, broken
		case escaped:
			escaped = false
			continue
		case inString:
			escaped, inString, keyEnd = c == '\\', c != '"', at
			continue
		case c == '\n':
			if bytes.HasPrefix(in.peek(at + 3)[at:], []byte("\n{\"")) {
				return at, broken
			}
			lineStart = true
			continue
		case c == ' ', c == '\t', c == '\r':
			continue
		case lineStart && !bytes.ContainsRune([]byte(`"{}[],:-0123456789tfn`), rune(c)):
			return at, broken
		}
		lineStart = false
		switch c {
		case '"':
			inString, keyStart = true, at+1
		case '[', '{':
			if c == '[' && depth == 1 && slices.Contains(keys, string(in.rest()[keyStart:keyEnd])) {
				return at + 1, atList
			}
			if depth++; depth > MaxJSONDepth {
				return at, tooDeep
			}
		case ']', '}':
			if depth--; depth == 0 {
				return at + 1, atEnd
			}
		}
	}
	return at, broken
}
