// Package decode turns one plain stream into events. It recognises audit
// records, pod logs, installer logs and JUnit results by their content, and
// strips credentials before an event leaves it.
package decode

import (
	"bytes"
	"io"
	"strings"

	"github.com/auditsift/auditsift/internal/prose"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Why something was skipped. These are keys of the JSON report.
const (
	Malformed    = "malformed"
	Unrecognized = "unrecognized"
	NoTimestamp  = "no-timestamp"
	TooLong      = "too-long"
	BinaryFile   = "binary-file"
)

// Output receives what a stream holds.
type Output interface {
	// Event takes an event. A time before 1970 stands for a date whose year the
	// line does not give. An error ends the decoding.
	Event(*auditsiftv1.Event) error
	// Superseded takes an audit record that a later stage of its request
	// repeats, by a hash of its bytes.
	Superseded(hash uint64)
	// Skip takes a line that gave no event. Line is 0 for a whole file.
	Skip(reason, source string, line int64)
}

// Decoder decodes streams one after another. It is not safe for concurrent use.
type Decoder struct {
	out        Output
	dropBodies []string
	buffer     []byte
	interned   map[string]string

	source string
	// entry is a log entry that may have more lines to come.
	entry *auditsiftv1.Event
	err   error
}

// New returns a Decoder that also drops the bodies of the named resources, or
// of all for "*".
func New(out Output, dropBodies []string) *Decoder {
	return &Decoder{out: out, dropBodies: dropBodies, interned: map[string]string{}}
}

// Decode reads content to its end. Bad lines are skipped: an error means that
// the stream itself or the output failed, after all before it was delivered.
func (d *Decoder) Decode(source string, content io.Reader) error {
	d.source = sourceName(source)
	in := &window{content: content, buffer: d.buffer[:0], line: 1}
	in.skipPadding()
	switch head := in.peek(sniffBytes); {
	case isBinary(head):
		d.skip(BinaryFile, 0)
	case isJUnit(head):
		d.junit(in)
	default:
		d.records(in)
	}
	d.finishEntry()
	d.buffer = in.buffer
	if d.err != nil {
		return d.err
	}
	return in.failure()
}

const (
	sniffBytes = 1024
	// MaxSourceBytes bounds an event's source.
	MaxSourceBytes = 512
)

// sourceName keeps the end of a long name, which says most.
func sourceName(source string) string {
	source = strings.ToValidUTF8(source, "\uFFFD")
	if len(source) <= MaxSourceBytes {
		return source
	}
	return "…" + strings.ToValidUTF8(source[len(source)-MaxSourceBytes+len("…"):], "")
}

// isBinary looks for control characters other than NUL, which pads logs after
// a crash, and those that coloured logs use.
func isBinary(head []byte) bool {
	control := 0
	for _, b := range head {
		if b != 0 && b < ' ' && !strings.ContainsRune("\t\n\r\x1b", rune(b)) {
			control++
		}
	}
	return control*50 > len(head) && !mentionsAudit(head)
}

// records reads JSON values and lines of text, in any mixture.
func (d *Decoder) records(in *window) {
	for d.err == nil && in.skipPadding() {
		if startsJSON(in.peek(sniffBytes)) {
			d.finishEntry()
			d.values(in)
			continue
		}
		number := in.line
		if line, ok := in.takeLine(); !ok {
			d.skip(TooLong, number)
		} else if line = bytes.TrimRight(line, " \t\r\x00"); len(line) > 0 {
			d.text(line, number)
		}
	}
}

func (d *Decoder) emit(event *auditsiftv1.Event) {
	if d.err == nil {
		d.err = d.out.Event(event)
	}
}

func (d *Decoder) skip(reason string, line int64) { d.out.Skip(reason, d.source, line) }

// Limits on what an event keeps. They are above what Kubernetes accepts or
// writes, and keep any one event well inside a batch.
const (
	maxNameBytes    = 512
	maxPathBytes    = 2 << 10
	maxMessageBytes = 16 << 10
	maxBodyBytes    = 128 << 10
	maxInterned     = 1 << 15
)

// clean copies text out of the read buffer as the valid UTF-8 that protobuf demands.
func clean(text string, limit int) string {
	return strings.Clone(prose.Clip(strings.ToValidUTF8(text, "\uFFFD"), limit))
}

// intern is clean for values that repeat, which then share one copy.
func (d *Decoder) intern(text string) string {
	if text == "" {
		return ""
	}
	if shared, ok := d.interned[text]; ok {
		return shared
	}
	if len(d.interned) >= maxInterned {
		clear(d.interned)
	}
	shared := clean(text, maxNameBytes)
	d.interned[shared] = shared
	return shared
}
