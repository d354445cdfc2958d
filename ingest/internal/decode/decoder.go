// Package decode turns one plain stream into events. It recognises every form
// by its content, and strips credentials before an event leaves it.
//
// A stream is JSON values and lines of text in any mixture. Each JSON object is
// an audit record or goes to the first [form] that knows it, and each line to
// the first [textForm]. An envelope hands what it holds back to the decoder.
package decode

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Why something was skipped. These are keys of the JSON report.
const (
	Malformed          = "malformed"
	Unrecognized       = "unrecognized"
	NoTimestamp        = "no-timestamp"
	TooLong            = "too-long"
	TooDeep            = "too-deep"
	LinuxAuditd        = "linux-auditd"
	BinaryFile         = "binary-file"
	Manifest           = "manifest"
	NotALog            = "not-a-log"
	UnsupportedArchive = "unsupported-archive"
	CutByCloudWatch    = "cut-by-cloudwatch"
	AmbiguousDate      = "ambiguous-date"
)

// Origin is where events are from.
type Origin struct {
	// Source is the stream's name.
	Source string
	// Cluster is what the envelope around them says, if there is one.
	Cluster Cluster
}

// Cluster is what is known of a cluster. Any field can be empty.
type Cluster struct {
	Name string
	// ID tells apart clusters that have the same name.
	ID                                      string
	Platform, Distribution, Region, Version string
}

// Output receives what a stream holds.
type Output interface {
	// Event takes an event, which has no Source yet. A time before 1970 stands for a date whose year the
	// line does not give, or is [NotYetDated]. whole is set only by Options.Whole. The event, its
	// strings and whole are valid only during the call. An error ends the decoding.
	Event(origin Origin, event *auditsiftv1.Event, whole []byte) error
	// Superseded takes an audit record that a later stage of its request
	// repeats, by a hash of its bytes.
	Superseded(origin Origin, hash uint64)
	// Skip takes a line that gave no event. Line is 0 for a whole file.
	Skip(origin Origin, reason string, line int64)
	// Describe takes what a ClusterVersion or Infrastructure says of its cluster.
	Describe(source string, cluster Cluster)
	// Forms takes, at the end of a stream, how its records were written down.
	Forms(source string, forms Forms)
}

// Options say what to keep.
type Options struct {
	// DropBodies are resources whose bodies are dropped, or "*" for all.
	DropBodies []string
	// AllStages keeps RequestReceived records.
	AllStages bool
	// Whole gives each record's own JSON too, less any credentials.
	Whole bool
	// Unpack opens content found in an envelope, and passes each plain stream in it
	// to Decode.
	Unpack func(source string, content io.Reader) error
	// BeforeLarge, if set, is called whenever more than LargeBytes of a record are
	// held. It can wait, to limit how many decoders do that at once.
	BeforeLarge func()
	// NewPart, if set, has long audit logs read ahead and on every core. A service has
	// many short inputs, and a core for each.
	NewPart func() Part
}

// Decoder decodes streams one after another. It is not safe for concurrent use.
type Decoder struct {
	// Redelivers is set once an envelope has been seen whose sender repeats it
	// until it is accepted, even with no event in it.
	Redelivers bool
	// FirehoseRequest is the id of the Firehose request that was seen, if any.
	FirehoseRequest string

	out      Output
	options  Options
	interned map[string]string

	origin Origin
	// depth counts the envelopes around what is being decoded, and line is the
	// line on which the outermost starts.
	depth  int
	line   int64
	stream streamFacts
	// writer is who wrote what is being decoded.
	writer  writer
	entries []*entry
	repeats repeats
	// latestMicros is the time of the last entry that had one.
	latestMicros int64
	// pastedTest is the name of a test whose failure may be on the next line.
	pastedTest string
	// shippedFile is the last file that an envelope named, kept to spare reading its path again.
	shippedFile       string
	shippedFileWriter writer
	partials          partials
	extractor         *extractor
	crew              *crew
	// barren counts what has been skipped since the last event.
	barren int
	err    error
}

// workspace is what a service would otherwise allocate for each request.
type workspace struct {
	extractor extractor
	buffer    [4 * readBytes]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// New returns a Decoder that writes to out.
func New(out Output, options Options) *Decoder {
	return &Decoder{out: out, options: options, interned: map[string]string{}, repeats: repeats{}}
}

// Decode reads content to its end. Bad lines are skipped: an error means that
// the stream itself or the output failed, after all before it was delivered.
func (d *Decoder) Decode(source string, content io.Reader) error {
	if d.depth > 0 {
		return d.decodeStream(&window{content: content, line: d.line})
	}
	space := d.begin(source)
	defer workspaces.Put(space)
	if secretsFile.MatchString(source) {
		d.skip(Manifest, 0)
		return nil
	}
	d.stream.isFile = source != "" && source != "stdin"
	err := d.decodeStream(&window{content: content, buffer: space.buffer[:0], line: 1, isOutermost: true})
	d.endStream()
	return cmp.Or(d.err, err)
}

// DecodeLines reads whole lines from the middle of a log, which no first bytes
// make a file of another kind.
func (d *Decoder) DecodeLines(source string, content []byte, firstLine int64) error {
	defer workspaces.Put(d.begin(source))
	d.records(windowOn(content, firstLine))
	d.endStream()
	return d.err
}

func (d *Decoder) begin(source string) *workspace {
	space, _ := workspaces.Get().(*workspace)
	d.origin, d.extractor, d.barren, d.err = Origin{Source: source}, &space.extractor, 0, nil
	d.stream, d.latestMicros, d.pastedTest = streamFacts{}, 0, ""
	d.writer = writer{program: unnamedProgram}
	if source != "" {
		d.writer = writerOf(source)
	}
	clear(d.repeats)
	return space
}

// MaxSourceBytes bounds an event's source.
const MaxSourceBytes = 512

// SourceName is a stream's name as its events carry it. It keeps the end of a long one, which says most.
func SourceName(source string) string {
	source = strings.ToValidUTF8(source, "\uFFFD")
	if len(source) <= MaxSourceBytes {
		return source
	}
	return "…" + strings.ToValidUTF8(source[len(source)-MaxSourceBytes+len("…"):], "")
}

// records reads JSON values and lines of text, in any mixture.
func (d *Decoder) records(in *window) {
	var ahead *pieces
	defer func() { ahead.stop() }()
	for d.err == nil {
		if ahead == nil && d.isWorthSplitting(in) {
			ahead = d.split(in)
		}
		if ahead != nil && d.joinPiece(in, ahead) {
			continue
		}
		if !in.skipPadding() {
			return
		}
		head, _ := in.peekLine(sniffBytes)
		if startsJSON(head) {
			d.values(in)
			continue
		}
		if d.writer.pod == "" && opensYAMLObject(head) {
			d.finishEntry()
			d.yamlManifests(in)
			continue
		}
		number := in.line
		if line, ok := in.takeLine(); !ok {
			d.skip(TooLong, number)
		} else if line = bytes.TrimRight(line, "\r\x00"); len(bytes.TrimSpace(line)) > 0 {
			endsSection := bytes.HasPrefix(line, sectionEnd)
			d.text(line, number, logTime{})
			if endsSection && in.skipPadding() && isYAMLManifest(in.peek(sniffBytes)) {
				d.yamlManifests(in)
			}
		}
	}
}

// MaxEnvelopes bounds the envelopes around a record, and the lists.
const MaxEnvelopes = 16

// within decodes what an envelope holds. cluster, unless empty, is what the
// envelope says of it.
func (d *Decoder) within(cluster Cluster, line int64, decode func()) {
	if d.depth >= MaxEnvelopes {
		d.skip(TooDeep, line)
		return
	}
	outer, outerWriter := d.origin, d.writer
	if d.depth++; d.depth == 1 {
		d.line = line
	}
	d.enter(cluster)
	decode()
	d.origin, d.writer, d.depth = outer, outerWriter, d.depth-1
}

func (d *Decoder) enter(cluster Cluster) {
	if cluster == (Cluster{}) {
		return
	}
	for _, field := range []*string{&cluster.Name, &cluster.ID, &cluster.Region} {
		*field = d.intern(*field)
	}
	d.origin.Cluster = cluster
}

func (d *Decoder) emit(origin Origin, event *auditsiftv1.Event, whole []byte) {
	d.noteUse()
	if d.err == nil {
		d.err = d.out.Event(origin, event, whole)
	}
}

// maxBarrenLines stops a stream of rubbish early. Lines are slow to rule out, and
// a small archive can hold hundreds of millions.
const maxBarrenLines = 1_000_000

func (d *Decoder) skip(reason string, line int64) {
	if !d.stream.holdsBack(reason, line) {
		d.out.Skip(d.origin, reason, line)
	}
	if d.barren++; d.barren > maxBarrenLines && d.err == nil {
		d.err = source.LimitError("it is past the limit of " + text.Count(maxBarrenLines, "line") + " in a row with no event")
	}
}

// LargeBytes is how much of one record a decoder can hold before Options.BeforeLarge.
const LargeBytes = 4 << 20

func (d *Decoder) noteHeld(bytes int) {
	if bytes > LargeBytes && d.options.BeforeLarge != nil {
		d.options.BeforeLarge()
	}
}

// Limits on what an event keeps. They are above what Kubernetes accepts or
// writes, and keep any one event well inside a batch.
const (
	maxNameBytes    = 512
	maxPathBytes    = 2 << 10
	maxMessageBytes = 16 << 10
	maxBodyBytes    = 128 << 10
	maxInterned     = 1 << 15
)

// borrow returns text as the valid UTF-8 that protobuf demands, with no copy if it is.
func borrow(phrase string, limit int) string {
	if len(phrase) <= limit && utf8.ValidString(phrase) {
		return phrase
	}
	return text.Clip(strings.ToValidUTF8(phrase, "\uFFFD"), limit)
}

func name(text string) string { return borrow(text, maxNameBytes) }

// clean copies text out of the read buffer.
func clean(text string, limit int) string { return strings.Clone(borrow(text, limit)) }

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
