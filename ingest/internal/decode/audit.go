package decode

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/segmentio/encoding/json"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// auditMarks spot an audit record, or either end of one, however many times it
// has been quoted. Such text can hold a Secret and is never a log line.
var auditMarks = [][]byte{[]byte(`"auditID`), []byte(`"stageTimestamp`), []byte(`"requestObject`), []byte(`"responseObject`), auditOpening}

func mentionsAudit(text []byte) bool {
	return slices.ContainsFunc(auditMarks, func(mark []byte) bool { return bytes.Contains(text, mark) })
}

func lastAuditMention(text []byte) (last int) {
	for _, mark := range auditMarks {
		last = max(last, bytes.LastIndex(text, mark))
	}
	return last
}

// parse decodes a value that fills content. Strings may point into content.
func parse[T any](content []byte, into *T) bool {
	rest, err := json.Parse(content, into, json.ZeroCopy|json.DontMatchCaseInsensitiveStructFields)
	return err == nil && len(rest) == 0
}

// audit reports false, having done nothing, if object is no audit record.
func (d *Decoder) audit(object []byte, line int64) bool {
	if !d.extractor.read(object, &d.options) {
		return false
	}
	d.deliver(d.extractor, line)
	return true
}

// ownRecord is the short way for a record as the API server writes it, in its log or in
// a list, which needs no measuring first. It reports false, having done nothing, if the
// window starts with anything else.
func (d *Decoder) ownRecord(in *window) bool {
	if !bytes.HasPrefix(in.rest(), auditOpening) && !bytes.HasPrefix(in.rest(), itemOpening) {
		return false
	}
	length := d.extractor.scan(in.rest(), &d.options)
	if length > 0 {
		d.deliver(d.extractor, in.line)
		in.start += length
	}
	return length > 0
}

// extractor reads audit records, one at a time. It shares nothing with another, so
// that records can be read side by side.
type extractor struct {
	// These are what the last record gave. Their strings point into it.
	event   auditsiftv1.Event
	request auditsiftv1.Request
	whole   []byte
	cluster string
	// skip is why it gives no event, if it is not merely superseded.
	skip       string
	superseded uint64

	record           auditRecord
	scanner          scanner
	caches           caches
	received, staged stampCache
}

// read reports whether the whole of object is an audit record.
func (e *extractor) read(object []byte, options *Options) bool {
	if length := e.scan(object, options); length > 0 && length == len(object) {
		return true
	}
	e.record = auditRecord{}
	return parse(object, &e.record) && e.extract(object, options)
}

// scan returns the length of the record that content starts with. It is 0 if there
// is none, or none that a scanner can read.
func (e *extractor) scan(content []byte, options *Options) (length int) {
	e.record, e.scanner = auditRecord{}, scanner{data: content, unescaped: e.scanner.unescaped[:0], caches: &e.caches}
	if e.scanner.scanAudit(&e.record); e.scanner.failed || !e.extract(content[:e.scanner.at], options) {
		return 0
	}
	return e.scanner.at
}

func (e *extractor) extract(object []byte, options *Options) bool {
	record := &e.record
	if !record.isAudit() || !isAuditStamp(record.ReceivedAt) || !isAuditStamp(record.StageAt) {
		return false
	}
	stage := audit.ParseStage(cmp.Or(record.Stage, "ResponseComplete"))
	received := e.received.micros(record.ReceivedAt)
	var at int64
	switch {
	case record.StageAt != "":
		at = e.staged.micros(record.StageAt)
	case record.ReceivedAt != "":
		at = received
	default:
		at = jsonTime(record.Timestamp).micros
	}
	e.whole, e.cluster, e.skip, e.superseded = nil, record.OpenShift.ClusterID, "", 0
	switch {
	case stage == auditsiftv1.Stage_STAGE_REQUEST_RECEIVED && !options.AllStages:
		e.superseded = xxh3.Hash(object) | 1
	case stage == auditsiftv1.Stage_STAGE_UNSPECIFIED:
		e.skip = Malformed
	case at <= 0:
		e.skip = NoTimestamp
	default:
		if fill(&e.request, record, stage, options); received > 0 {
			e.request.LatencyMicros = at - received
		}
		if options.Whole {
			e.whole = withoutCredentials(object, record, &e.request)
		}
		e.event = auditsiftv1.Event{TimeMicros: at, Request: &e.request}
	}
	return true
}

func (d *Decoder) deliver(e *extractor, line int64) {
	d.finishEntries()
	outer := d.origin.Cluster
	d.enter(openShiftCluster(e.cluster))
	switch {
	case e.superseded != 0:
		d.noteUse()
		d.out.Superseded(d.origin, e.superseded)
	case e.skip != "":
		d.skip(e.skip, line)
	default:
		e.event.Line = line
		d.emit(d.origin, &e.event, e.whole)
	}
	d.origin.Cluster = outer
}

func openShiftCluster(id string) Cluster {
	if id == "" {
		return Cluster{}
	}
	return Cluster{ID: id, Distribution: "openshift"}
}
