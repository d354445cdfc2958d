package decode

import (
	"bytes"
	"slices"
)

const (
	jsonSpace = " \t\r\n"
	// maxJSONDepth bounds the nesting of a record, and of lists around it.
	maxJSONDepth = 1000
)

// listKeys name the arrays whose items are records in their own right.
var listKeys = []string{"items"}

// auditOpening is how the API server begins each line of its log.
var auditOpening = []byte(`{"kind":"Event","apiVersion":"audit.k8s.io/`)

// startsJSON tells an object or a list of them from text in brackets.
func startsJSON(head []byte) bool {
	head = bytes.TrimLeft(head, " \t")
	if list, ok := bytes.CutPrefix(head, []byte("[")); ok {
		if head = bytes.TrimLeft(list, jsonSpace); bytes.HasPrefix(head, []byte("]")) {
			return true
		}
	}
	inside, ok := bytes.CutPrefix(head, []byte("{"))
	inside = bytes.TrimLeft(inside, jsonSpace)
	return ok && (len(inside) == 0 || inside[0] == '"' || inside[0] == '}')
}

// values reads the JSON value at the window's start. If it is broken, the rest
// of the line on which the broken record began is skipped and no more.
func (d *Decoder) values(in *window) {
	in.skip(" \t")
	if d.value(in, 0) {
		in.skip(" \t,")
		return
	}
	number := in.line
	line, fits := in.peekLine()
	if !fits || in.full() {
		d.skip(TooLong, number)
		in.takeLine()
		return
	}
	d.skip(Malformed, number)
	// A writer that crashed in mid-line starts its next record on the same one.
	if next := bytes.Index(line[min(1, len(line)):], auditOpening); next >= 0 {
		line = line[:1+next]
	}
	in.advance(len(line))
}

// value reads an object or a list. It reports false, with the window at the
// record in question, if the JSON is broken.
func (d *Decoder) value(in *window, depth int) bool {
	if depth > maxJSONDepth || !in.skip(jsonSpace) {
		return false
	}
	switch in.rest()[0] {
	case '[':
		in.advance(1)
		return d.items(in, depth)
	case '{':
		return d.auditLine(in) || d.object(in, depth)
	}
	return false
}

// auditLine is the short way for the API server's own format: one pass, with no
// measuring first.
func (d *Decoder) auditLine(in *window) bool {
	if !bytes.Equal(in.peek(len(auditOpening)), auditOpening) {
		return false
	}
	const ordinaryLine = 16 << 10
	line, _, ended := bytes.Cut(in.peek(ordinaryLine), []byte{'\n'})
	if !ended || !d.audit(line, in.line) {
		return false
	}
	in.start += len(line)
	return true
}

func (d *Decoder) object(in *window, depth int) bool {
	length, stop := measure(in, 0)
	if stop == atEnd {
		d.record(in.rest()[:length], in.line)
	}
	for stop == atList {
		in.advance(length)
		if !d.items(in, depth) {
			return false
		}
		length, stop = measure(in, 1)
	}
	if stop == broken {
		return false
	}
	in.advance(length)
	return true
}

// items reads a list from after its opening bracket to after its closing one.
func (d *Decoder) items(in *window, depth int) bool {
	for d.err == nil && in.skip(jsonSpace+",") {
		if in.rest()[0] == ']' {
			in.advance(1)
			return true
		}
		if !d.value(in, depth+1) {
			return false
		}
	}
	return false
}

// record hands one whole object to the decoder of its form.
func (d *Decoder) record(object []byte, line int64) {
	if !d.audit(object, line) {
		d.jsonLog(object, line, logTime{})
	}
}

type stop int

const (
	broken stop = iota
	atEnd
	atList
)

// measure finds how far it is to the end of the current object, or into a list
// of records that is one of its fields. It checks only enough to notice that
// the object was cut: a line break in a string, or a line that cannot go on
// from the one before.
func measure(in *window, depth int) (int, stop) {
	var inString, escaped, lineStart bool
	var keyStart, keyEnd int
	for at := 0; at < len(in.rest()) || in.grow(); at++ {
		c := in.rest()[at]
		switch {
		case at > MaxRecordBytes, inString && c == '\n':
			return 0, broken
		case escaped:
			escaped = false
			continue
		case inString:
			escaped, inString, keyEnd = c == '\\', c != '"', at
			continue
		case c == '\n':
			if bytes.HasPrefix(in.peek(at + 3)[at:], []byte("\n{\"")) {
				return 0, broken
			}
			lineStart = true
			continue
		case c == ' ', c == '\t', c == '\r':
			continue
		case lineStart && !bytes.ContainsRune([]byte(`"{}[],:-0123456789tfn`), rune(c)):
			return 0, broken
		}
		lineStart = false
		switch c {
		case '"':
			inString, keyStart = true, at+1
		case '[', '{':
			if c == '[' && depth == 1 && slices.Contains(listKeys, string(in.rest()[keyStart:keyEnd])) {
				return at + 1, atList
			}
			if depth++; depth > maxJSONDepth {
				return 0, broken
			}
		case ']', '}':
			if depth--; depth == 0 {
				return at + 1, atEnd
			}
		}
	}
	return 0, broken
}
