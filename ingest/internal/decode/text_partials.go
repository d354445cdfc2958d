package decode

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// partialLines holds the lines that a container runtime has split, until the last part of each arrives.
type partialLines struct {
	// open is keyed by stream, because the parts of stdout and stderr, or of several containers, can alternate.
	open       map[string]*partialLine
	totalBytes int
}

// partialLine is the parts of one line so far. Its line and its time are those of the first part.
type partialLine struct {
	content   []byte
	line      int64
	at        logTime
	isTooLong bool
}

func (p *partialLines) remove(stream string) {
	p.totalBytes -= len(p.open[stream].content)
	delete(p.open, stream)
}

// joinPart takes one part of a line of a stream. When the last part arrives, which is the one without
// isPartial, joinPart decodes the whole line.
func (d *Decoder) joinPart(stream string, part []byte, isPartial bool, line int64, at logTime) {
	const maxStreams = 1024
	whole := d.partials.open[stream]
	if whole == nil && !isPartial {
		d.decodeProgramLine(part, line, at)
		return
	}
	if whole == nil {
		if len(d.partials.open) >= maxStreams || d.partials.open == nil {
			d.abandonPartials()
		}
		whole = &partialLine{line: line, at: logTime{at.micros, strings.Clone(at.stamp)}}
		d.partials.open[strings.Clone(stream)] = whole
	}
	if d.partials.totalBytes+len(part) > MaxRecordBytes {
		whole.isTooLong = true
	}
	if !whole.isTooLong {
		whole.content = append(whole.content, part...)
		d.partials.totalBytes += len(part)
	}
	d.noteBuffered(d.partials.totalBytes)
	if isPartial {
		return
	}
	d.partials.remove(stream)
	if whole.isTooLong {
		d.skip(TooLong, whole.line)
	} else {
		d.decodeProgramLine(whole.content, whole.line, whole.at)
	}
}

// abandonPartials gives up on the lines whose last part never came. Each is skipped unless it is a whole
// audit record, because the middle of an audit record looks like any text and can be a Secret.
func (d *Decoder) abandonPartials() {
	byLine := func(a, b *partialLine) int { return cmp.Compare(a.line, b.line) }
	for _, cut := range slices.SortedFunc(maps.Values(d.partials.open), byLine) {
		if !d.decodeAudit(cut.content, cut.line) {
			d.skip(Malformed, cut.line)
		}
	}
	d.partials = partialLines{open: map[string]*partialLine{}}
}

// indentedStream is the key in partialLines.open under which joinIndentedJSON collects lines.
const indentedStream = "\x00"

// joinIndentedJSON collects an indented JSON object whose lines each came with a prefix, from its "{" to its "}".
// It reports whether it took the line as part of such an object.
func (d *Decoder) joinIndentedJSON(line []byte, number int64, at logTime) bool {
	line = bytes.TrimRight(line, jsonSpace)
	cut := d.partials.open[indentedStream]
	if cut != nil && string(line) != "}" && !bytes.HasPrefix(line, []byte(" ")) && !bytes.HasPrefix(line, []byte("\t")) {
		d.partials.remove(indentedStream)
		d.skip(Malformed, cut.line)
		cut = nil
	}
	if cut == nil && string(line) != "{" {
		return false
	}
	d.noteForm(auditsiftv1.Form_FORM_OTHER)
	d.joinPart(indentedStream, line, string(line) != "}", number, at)
	return true
}

// WholeLines returns how many bytes at the start of a growing file can be decoded on their own. They
// reach to the last line end that is not inside a line which the container runtime has split.
func WholeLines(content []byte) int {
	open := map[string]bool{}
	whole, length := 0, 0
	for line := range bytes.Lines(content) {
		length += len(line)
		if line[len(line)-1] != '\n' {
			break
		}
		stream, isPartial := streamOfLine(line, open)
		if isPartial {
			open[stream] = true
		} else {
			delete(open, stream)
		}
		if len(open) == 0 {
			whole = length
		}
	}
	return whole
}

// streamOfLine returns the stream of a line in the CRI's or Docker's format, and whether more parts of the line
// follow. open holds the streams that are in the middle of a line.
func streamOfLine(line []byte, open map[string]bool) (stream string, isPartial bool) {
	if stamped := parseRuntimeLine(bytes.TrimRight(line, "\r\n")); stamped.isCRI {
		return string(stamped.stream), stamped.isPartial
	}
	var docker jsonObject
	if !bytes.HasPrefix(line, []byte(`{"log":"`)) || !parseJSON(line, &docker.fields) || docker.text("log") == "" {
		return "", false
	}
	stream = docker.text("stream")
	return stream, docker.isPartial(docker.text("log"), open[stream])
}
