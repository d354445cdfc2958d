package decode

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// indentedStream stands for the lines of indented JSON that each have a prefix.
const indentedStream = "\x00"

// joinIndented reports whether it took the line as part of such JSON.
func (d *Decoder) joinIndented(line []byte, number int64, at logTime) bool {
	line = bytes.TrimRight(line, jsonSpace)
	cut := d.partials.open[indentedStream]
	if cut != nil && string(line) != "}" && !bytes.HasPrefix(line, []byte(" ")) && !bytes.HasPrefix(line, []byte("\t")) {
		d.partials.close(indentedStream)
		d.skip(Malformed, cut.line)
		cut = nil
	}
	if cut == nil && string(line) != "{" {
		return false
	}
	d.noteForm(auditsiftv1.Form_FORM_OTHER)
	d.joined(indentedStream, line, string(line) != "}", number, at)
	return true
}

// partials holds the lines that a runtime has split, until their last part comes.
type partials struct {
	open  map[string]*partial
	bytes int
}

type partial struct {
	content   []byte
	line      int64
	at        logTime
	isTooLong bool
}

func (p *partials) close(stream string) {
	p.bytes -= len(p.open[stream].content)
	delete(p.open, stream)
}

func (d *Decoder) joined(stream string, part []byte, isPartial bool, line int64, at logTime) {
	const mostStreams = 1024
	whole := d.partials.open[stream]
	if whole == nil && !isPartial {
		d.content(part, line, at)
		return
	}
	if whole == nil {
		if len(d.partials.open) >= mostStreams || d.partials.open == nil {
			d.abandonPartials()
		}
		whole = &partial{line: line, at: logTime{at.micros, strings.Clone(at.stamp)}}
		d.partials.open[strings.Clone(stream)] = whole
	}
	if whole.isTooLong = whole.isTooLong || d.partials.bytes+len(part) > MaxRecordBytes; !whole.isTooLong {
		whole.content, d.partials.bytes = append(whole.content, part...), d.partials.bytes+len(part)
	}
	if d.noteHeld(d.partials.bytes); isPartial {
		return
	}
	if d.partials.close(stream); whole.isTooLong {
		d.skip(TooLong, whole.line)
	} else {
		d.content(whole.content, whole.line, whole.at)
	}
}

// abandonPartials passes over lines whose end never came. The middle of an audit
// record looks like any text, and can be a Secret.
func (d *Decoder) abandonPartials() {
	for _, cut := range slices.SortedFunc(maps.Values(d.partials.open), func(a, b *partial) int { return int(a.line - b.line) }) {
		if !d.audit(cut.content, cut.line) {
			d.skip(Malformed, cut.line)
		}
	}
	d.partials = partials{open: map[string]*partial{}}
}
