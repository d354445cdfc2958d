package decode

import (
	"bytes"
	"errors"
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/ingest/internal/source"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// A form decodes one kind of JSON object. It reports false, having done nothing,
// for an object of another kind.
type form func(*Decoder, object) bool

// forms are tried in order, the most particular first.
func forms() []form {
	return []form{
		cloudLoggingEntry, containerEntry, aksRecord, logAnalyticsRow, otlpRecord, pubSubPush, firehoseRecord, insightsField, insightsRow,
		manifestObject, containerRecord, wrappedLine, structuredLog,
	}
}

// listKeys name the arrays whose items are records in their own right. They are
// read an item at a time, so the object around one can be any size.
var listKeys = []string{
	"items",                          // EventList
	"records",                        // Azure, Firehose
	"events", "logEvents", "results", // CloudWatch Logs
	"entries",                                 // Cloud Logging
	"resourceLogs", "scopeLogs", "logRecords", // OTLP
}

// A listForm reads the other fields of an object that holds such a list. It
// reports false if the list is to be passed over.
type listForm func(*Decoder, fields) bool

var listForms = []listForm{subscriptionRecord, firehoseRequest, otlpResource}

// fields are an object's, still encoded. They point into the read buffer.
type fields map[string]json.RawMessage

// text is empty if the field is missing or no string.
func (f fields) text(key string) (value string) {
	if raw := f[key]; len(raw) == 0 || raw[0] != '"' || !parse(raw, &value) {
		return ""
	}
	return value
}

// firstText returns the first of some fields that is a text.
func (f fields) firstText(keys ...string) string {
	for _, key := range keys {
		if value := f.text(key); value != "" {
			return value
		}
	}
	return ""
}

// child is empty if the field is missing or no object.
func (f fields) child(key string) (child fields) {
	if raw := f[key]; len(raw) == 0 || raw[0] != '{' || !parse(raw, &child) {
		return nil
	}
	return child
}

// object is a JSON object that is no audit record itself.
type object struct {
	fields
	raw  []byte
	line int64
	// at is the time that it, or the line around it, gives.
	at logTime
}

var (
	messageKeys = []string{"msg", "message", "log", "MESSAGE", "@message", "textPayload"}
	timeKeys    = []string{"ts", "time", "timestamp", "@timestamp", "lastTimestamp", "eventTime", "timeUnixNano", "observedTimeUnixNano", "__REALTIME_TIMESTAMP", "date"}
)

func (o object) message() (message, key string) {
	for _, key := range messageKeys {
		if message := o.text(key); message != "" {
			return message, key
		}
	}
	// The journal writes a line that has a control character as its bytes.
	var values []int
	if raw := o.fields["MESSAGE"]; raw == nil || !parse(raw, &values) {
		return "", ""
	}
	content := make([]byte, len(values))
	for i, value := range values {
		content[i] = byte(value)
	}
	return string(content), "MESSAGE"
}

func (o object) ownTime() logTime {
	for _, key := range timeKeys {
		if at := jsonTime(o.fields[key]); at.micros != 0 {
			return at
		}
	}
	return logTime{}
}

// record hands one whole object to the decoder of its form.
func (d *Decoder) record(raw []byte, line int64, at logTime) {
	if d.audit(raw, line) {
		return
	}
	found := object{raw: raw, line: line, at: at}
	if !parse(raw, &found.fields) {
		d.skip(Malformed, line)
		return
	}
	if found.fields["auditID"] != nil || found.fields["stageTimestamp"] != nil {
		if !d.respelledAudit(found.fields, line) {
			d.skip(Malformed, line)
		}
		return
	}
	found.at = at.refinedBy(found.ownTime())
	outer := d.writer
	defer func() { d.writer = outer }()
	// What a pod logs may name another pod, and is still its own line.
	if d.writer.pod == "" {
		d.writer = d.writerIn(found.fields)
	}
	for _, decode := range forms() {
		if decode(d, found) {
			return
		}
	}
	// Fluent Bit can put empty metadata beside each record.
	if len(found.fields) > 0 && !d.isBlankLine(found) {
		d.skip(Unrecognized, line)
	}
}

// isBlankLine reports whether a shipper's record holds an empty line of a pod's log, as each stack trace has.
func (d *Decoder) isBlankLine(record object) bool {
	content := record.fields["log"]
	if content == nil {
		content = record.fields["message"]
	}
	if content == nil {
		content = record.child("body")["stringValue"]
	}
	return d.writer.pod != "" && string(content) == `""`
}

// openList shows the list forms an object whose list begins headBytes into the
// window: all of it if it is short, and otherwise what comes before the list.
func (d *Decoder) openList(in *window, headBytes int) bool {
	const short = 1 << 20
	var around fields
	if length, result := measure(in, 0, nil, short); result != atEnd || !parse(in.rest()[:length], &around) {
		parse(append(bytes.Clone(in.rest()[:headBytes]), "]}"...), &around)
	}
	return !slices.ContainsFunc(listForms, func(read listForm) bool { return !read(d, around) })
}

// wrappedLine decodes an envelope that holds a line as a string: CloudWatch Logs'
// events, Vector's, and those of `journalctl -o json`.
func wrappedLine(d *Decoder, envelope object) bool {
	message, _ := envelope.message()
	if envelope.text("log_source") == "auditd" || auditdRecord.MatchString(message) {
		d.skip(LinuxAuditd, envelope.line)
		return true
	}
	if message == "" || !mentionsAudit([]byte(message)) && !d.isEnvelope(envelope) {
		return false
	}
	d.unwrap(cloudWatchCluster(envelope.fields), message, envelope)
	return true
}

// isEnvelope tells a shipper's record of a line from a program's own structured entry.
func (d *Decoder) isEnvelope(o object) bool {
	if o.fields["msg"] != nil {
		return false
	}
	return d.origin.Cluster.Distribution == "eks" || slices.ContainsFunc(
		[]string{"source_type", "kubernetes", "logStreamName", "__REALTIME_TIMESTAMP"}, func(key string) bool { return o.fields[key] != nil })
}

// unwrap decodes the lines that an envelope holds. A shipper may have joined a stack trace to its entry.
func (d *Decoder) unwrap(cluster Cluster, content string, envelope object) {
	if d.stream.forms&FormsOf(auditsiftv1.Form_FORM_CSV) == 0 {
		d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
	}
	d.within(cluster, envelope.line, func() {
		lines := bytes.TrimRight([]byte(content), "\r\n")
		switch {
		case d.isCutByCloudWatch(lines, envelope):
			d.skip(CutByCloudWatch, envelope.line)
		case mentionsAudit(lines), startsJSON(lines) && json.Valid(lines):
			d.text(lines, envelope.line, envelope.at)
		default:
			for line := range bytes.Lines(lines) {
				d.text(bytes.TrimRight(line, "\r\n"), envelope.line, envelope.at)
			}
		}
	})
}

// unpack decodes the base64 in an envelope, which can be compressed in turn.
func (d *Decoder) unpack(encoded json.RawMessage, line int64) {
	var content []byte
	if !parse(encoded, &content) {
		d.skip(Malformed, line)
		return
	}
	d.noteForm(auditsiftv1.Form_FORM_BASE64)
	d.within(Cluster{}, line, func() {
		switch err := d.options.Unpack(d.origin.Source, bytes.NewReader(content)); {
		case err == nil, d.err != nil:
		case errors.As(err, new(source.LimitError)), errors.As(err, new(source.Fatal)):
			d.err = err
		default:
			d.skip(Malformed, line)
		}
	})
}
