package decode

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var (
	// logRecordPrefix is how the API server begins each line of its audit log.
	logRecordPrefix = []byte(`{"kind":"Event","apiVersion":"audit.k8s.io/`)
	// webhookItemPrefix is how the API server begins each item of a list that it posts to a webhook.
	webhookItemPrefix = []byte(`{"level":"`)
)

// auditMarkers identify an audit record, or either end of one, however many times it has been quoted.
var auditMarkers = [][]byte{
	[]byte(`"auditID`), []byte(`"stageTimestamp`), []byte(`"requestObject`), []byte(`"responseObject`), logRecordPrefix,
}

// mentionsAudit reports whether text holds one of auditMarkers. Such text can hold a Secret, so it
// must never become a log line.
func mentionsAudit(text []byte) bool {
	return slices.ContainsFunc(auditMarkers, func(mark []byte) bool { return bytes.Contains(text, mark) })
}

// lastAuditMention returns the offset of the last of auditMarkers in text, or 0 if there is none.
func lastAuditMention(text []byte) (last int) {
	for _, mark := range auditMarkers {
		last = max(last, bytes.LastIndex(text, mark))
	}
	return last
}

// decodeAudit decodes a JSON object as an audit record. It reports false, having done nothing, if the object is not one.
func (d *Decoder) decodeAudit(object []byte, line int64) bool {
	if !d.extractor.read(object, &d.options) {
		return false
	}
	d.emitAudit(d.extractor, line)
	return true
}

// decodeAuditInPlace is the fast path for a record exactly as the API server writes it, in its log or in a list.
// It scans the record without first measuring it. It reports false, having done nothing, if the window
// starts with anything else.
func (d *Decoder) decodeAuditInPlace(in *window) bool {
	if !bytes.HasPrefix(in.rest(), logRecordPrefix) && !bytes.HasPrefix(in.rest(), webhookItemPrefix) {
		return false
	}
	length := d.extractor.scan(in.rest(), &d.options)
	if length > 0 {
		d.emitAudit(d.extractor, in.line)
		in.start += length
	}
	return length > 0
}

// emitAudit passes the result of an extractor's last record to the Output.
func (d *Decoder) emitAudit(e *extractor, line int64) {
	d.finishEntries()
	outer := d.origin.Cluster
	d.setCluster(openShiftCluster(e.clusterID))
	switch {
	case e.supersededHash != 0:
		d.noteRecord()
		d.out.Superseded(d.origin, e.supersededHash)
	case e.skipReason != "":
		d.skip(e.skipReason, line)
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

// extractor turns audit records into events, one at a time. Extractors share nothing, so each core can have its own.
type extractor struct {
	// The first fields are the result of the last record. Their strings point into that record.
	// event is valid only if skipReason and supersededHash are both unset.
	event   auditsiftv1.Event
	request auditsiftv1.Request
	// whole is the record's JSON without credentials, if Options.Whole asks for it.
	whole []byte
	// clusterID is the id that OpenShift's log forwarder has added, or empty.
	clusterID string
	// skipReason is set if the record is unusable.
	skipReason string
	// supersededHash is the record's hash, which is never 0, if a later stage of the request repeats the record.
	supersededHash uint64

	record                    auditRecord
	scanner                   scanner
	caches                    scannerCaches
	receivedTimes, stageTimes timestampCache
}

// read extracts an object with the scanner, or with the JSON library if the scanner gives up.
// It reports whether the whole of the object is an audit record.
func (e *extractor) read(object []byte, options *Options) bool {
	if length := e.scan(object, options); length > 0 && length == len(object) {
		return true
	}
	return e.parse(object, options)
}

// parse extracts an object with the JSON library, and reports whether the object is an audit record.
func (e *extractor) parse(object []byte, options *Options) bool {
	e.record = auditRecord{}
	return parseJSON(object, &e.record) && e.extract(object, options)
}

// scan extracts the record at the start of content with the scanner, and returns the record's length.
// It returns 0 if there is no record, or none that the scanner can read.
func (e *extractor) scan(content []byte, options *Options) (length int) {
	e.record = auditRecord{}
	e.scanner = scanner{data: content, unescaped: e.scanner.unescaped[:0], caches: &e.caches}
	e.scanner.scanAudit(&e.record)
	if e.scanner.failed || !e.extract(content[:e.scanner.pos], options) {
		return 0
	}
	return e.scanner.pos
}

// extract sets the extractor's result from e.record, whose JSON is object. It reports false if that is
// no audit record, or if its timestamps are not as the API server writes them.
func (e *extractor) extract(object []byte, options *Options) bool {
	record := &e.record
	if !record.isAudit() || !isAuditTimestamp(record.ReceivedAt) || !isAuditTimestamp(record.StageAt) {
		return false
	}
	stage := audit.ParseStage(cmp.Or(record.Stage, "ResponseComplete"))
	received := e.receivedTimes.micros(record.ReceivedAt)
	var at int64
	switch {
	case record.StageAt != "":
		at = e.stageTimes.micros(record.StageAt)
	case record.ReceivedAt != "":
		at = received
	default:
		at = parseLogTime(record.Timestamp).micros
	}
	e.whole = nil
	e.clusterID = record.OpenShift.ClusterID
	e.skipReason = ""
	e.supersededHash = 0
	switch {
	case stage == auditsiftv1.Stage_STAGE_REQUEST_RECEIVED && !options.AllStages:
		e.supersededHash = xxh3.Hash(object) | 1
	case stage == auditsiftv1.Stage_STAGE_UNSPECIFIED:
		e.skipReason = Malformed
	case at <= 0:
		e.skipReason = NoTimestamp
	default:
		fillRequest(&e.request, record, stage, options)
		if received > 0 {
			e.request.LatencyMicros = at - received
		}
		if options.Whole {
			e.whole = withoutCredentials(object, record, &e.request)
		}
		e.event = auditsiftv1.Event{TimeMicros: at, Request: &e.request}
	}
	return true
}
