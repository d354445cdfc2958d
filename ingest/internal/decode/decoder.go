package decode

import (
	"cmp"
	"io"
	"sync"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Origin says where events come from.
type Origin struct {
	// Source is the stream's name.
	Source string
	// Cluster is what the envelope around the events says of their cluster. It is empty if there is no envelope.
	Cluster Cluster
}

// Cluster is what is known of a cluster. Any field can be empty.
type Cluster struct {
	Name string
	// ID tells apart clusters that have the same name.
	ID                                      string
	Platform, Distribution, Region, Version string
}

// Output receives everything that a Decoder finds in a stream.
type Output interface {
	// Event receives an event whose Source is not set yet. A time before 1970 is either [NotYetDated]
	// or a date from a line that gives no year. whole is the record's JSON, and is nil without Options.Whole.
	// The event, its strings and whole are valid only during the call. An error ends the decoding.
	Event(origin Origin, event *auditsiftv1.Event, whole []byte) error
	// Superseded receives the hash of an audit record that gives no event because a later stage of
	// the same request repeats it.
	Superseded(origin Origin, hash uint64)
	// Skip receives the reason why a line gave no event. line is 0 if a whole file was skipped.
	Skip(origin Origin, reason string, line int64)
	// Describe receives what a ClusterVersion or Infrastructure manifest says of its cluster.
	Describe(source string, cluster Cluster)
	// Forms receives, at the end of a stream, the forms in which the stream's records were written.
	Forms(source string, forms Forms)
}

// Options configure a Decoder. Only Unpack is required.
type Options struct {
	// DropBodies lists the resources whose request and response bodies are dropped, or "*" for all.
	DropBodies []string
	// AllStages makes events of RequestReceived records too. By default they go to Output.Superseded.
	AllStages bool
	// Whole passes each audit record's own JSON, without credentials, along with its event.
	Whole bool
	// Unpack decompresses content that was found in an envelope. It must pass each plain stream in
	// the content back to [Decoder.Decode].
	Unpack func(source string, content io.Reader) error
	// BeforeLarge, if set, is called whenever the decoder buffers more than [LargeBytes] of one record.
	// It may block, to limit how many decoders do that at once.
	BeforeLarge func()
	// NewPart, if set, lets the decoder read a long audit log ahead and on every core. A service
	// leaves it nil, because it has many short inputs and already gives a core to each.
	NewPart func() Part
}

// Decoder decodes streams one after another. It is not safe for concurrent use.
type Decoder struct {
	// SenderRetries is set once the decoder has seen an envelope whose sender repeats it until it is
	// accepted, even if the envelope holds no event.
	SenderRetries bool
	// FirehoseRequest is the id of the Firehose request that the decoder has seen, or empty.
	FirehoseRequest string

	out        Output
	options    Options
	interned   map[string]string
	extractor  *extractor
	workerPool *workerPool

	// origin and producer apply to whatever is being decoded now. An envelope changes them for its content.
	origin   Origin
	producer producer
	// depth counts the envelopes around what is being decoded.
	depth int
	// envelopeLine is the line on which the outermost of those envelopes starts.
	envelopeLine int64

	stream streamState
	// skippedInARow counts the skips since the last event.
	skippedInARow int
	// err is the first failure of the Output, or the first limit that was passed. It ends the decoding.
	err error

	// openEntries are the log entries that may still get more lines, at most one for each producer.
	openEntries []*entry
	partials    partialLines
	occurrences occurrenceCounter
	// latestMicros is the time of the last log entry that had a time.
	latestMicros int64
	// pastedTest is the name of a test whose failure may be on the next line.
	pastedTest string
	// lastShippedFile and lastShippedProducer cache the result of shippedFileProducer.
	lastShippedFile     string
	lastShippedProducer producer
}

// workspace is the memory that decoding a stream needs. It is pooled, because a service would
// otherwise allocate it for each request.
type workspace struct {
	extractor extractor
	buffer    [4 * readBytes]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// New returns a Decoder that writes to out.
func New(out Output, options Options) *Decoder {
	return &Decoder{out: out, options: options, interned: map[string]string{}, occurrences: occurrenceCounter{}}
}

// Decode reads content to its end, and skips bad lines. An error means that the stream itself or the
// Output failed; everything before the failure has been delivered.
func (d *Decoder) Decode(source string, content io.Reader) error {
	if d.depth > 0 {
		// Options.Unpack is handing back the content of an envelope.
		return d.decodeStream(&window{content: content, line: d.envelopeLine})
	}
	space := d.beginStream(source)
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

// DecodeLines reads whole lines from the middle of a log. Unlike Decode, it never takes the first
// bytes for the start of another kind of file, such as CSV.
func (d *Decoder) DecodeLines(source string, content []byte, firstLine int64) error {
	space := d.beginStream(source)
	defer workspaces.Put(space)
	d.decodeRecords(windowOn(content, firstLine))
	d.endStream()
	return d.err
}

// beginStream resets the decoder for an outermost stream. The caller must put the workspace back in the pool.
func (d *Decoder) beginStream(source string) *workspace {
	space, _ := workspaces.Get().(*workspace)
	d.extractor = &space.extractor
	d.origin = Origin{Source: source}
	d.stream = streamState{}
	d.skippedInARow = 0
	d.err = nil
	d.latestMicros = 0
	d.pastedTest = ""
	d.producer = producer{program: unnamedProgram}
	if source != "" {
		d.producer = producerFromPath(source)
	}
	clear(d.occurrences)
	return space
}

// inEnvelope calls decode to decode the content of an envelope, and then restores the origin and the
// producer. cluster is what the envelope says of the cluster, and can be empty.
func (d *Decoder) inEnvelope(cluster Cluster, line int64, decode func()) {
	if d.depth >= MaxEnvelopes {
		d.skip(TooDeep, line)
		return
	}
	outerOrigin, outerProducer := d.origin, d.producer
	d.depth++
	if d.depth == 1 {
		d.envelopeLine = line
	}
	d.setCluster(cluster)
	decode()
	d.depth--
	d.origin, d.producer = outerOrigin, outerProducer
}

// setCluster attributes the following events to a cluster. An empty cluster changes nothing.
func (d *Decoder) setCluster(cluster Cluster) {
	if cluster == (Cluster{}) {
		return
	}
	for _, field := range []*string{&cluster.Name, &cluster.ID, &cluster.Region} {
		*field = d.intern(*field)
	}
	d.origin.Cluster = cluster
}

// emit passes an event to the Output. The event must already be free of credentials.
func (d *Decoder) emit(origin Origin, event *auditsiftv1.Event, whole []byte) {
	d.noteRecord()
	if d.err == nil {
		d.err = d.out.Event(origin, event, whole)
	}
}
