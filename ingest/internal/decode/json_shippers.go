package decode

import (
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// decodeContainerRecord decodes a line of a container's output as Docker's json-file driver, Fluent Bit
// or the journal wraps it. The line can be one part of a longer line that the runtime has split.
func decodeContainerRecord(d *Decoder, record jsonObject) bool {
	stream := record.text("stream") + record.text("CONTAINER_ID") + string(record.fields["kubernetes"])
	isOpen := d.partials.open[stream] != nil
	content := record.text("log")
	if content == "" && (isOpen || record.partialTag() != "") {
		content, _ = record.message()
	}
	if content == "" {
		return false
	}
	isPartial := record.isPartial(content, isOpen)
	if !isPartial && !isOpen {
		d.decodeEnvelopeText(Cluster{}, content, record)
		return true
	}
	d.noteForm(auditsiftv1.Form_FORM_OTHER)
	if !isPartial {
		content = strings.TrimRight(content, "\r\n")
	}
	d.inEnvelope(Cluster{}, record.line, func() { d.joinPart(stream, []byte(content), isPartial, record.line, record.at) })
	return true
}

// partialTag returns the container runtime's tag: P for a partial line, F for a full line or a last part,
// and "" if the record has not kept the tag.
func (o jsonObject) partialTag() string {
	if o.text("CONTAINER_PARTIAL_MESSAGE") == "true" && o.text("CONTAINER_PARTIAL_LAST") != "true" {
		return "P"
	}
	return o.text("_p") + o.text("logtag")
}

// isPartial reports whether more parts of a record's line are to come. isOpen says whether earlier parts came.
//
// The runtime's tag decides if there is one. Docker has no tag, and ends only the last part with a line break.
// A collector may have trimmed the line breaks, so in a record with more than Docker's own fields, only
// unfinished JSON is taken for a part.
func (o jsonObject) isPartial(content string, isOpen bool) bool {
	if tag := o.partialTag(); tag != "" || o.fields["stream"] == nil || strings.HasSuffix(content, "\n") {
		return tag == "P"
	}
	if content[0] == '{' && json.Valid([]byte(content)) {
		return false
	}
	hasOnlyDockerFields := o.fields["time"] != nil && (len(o.fields) == 3 || len(o.fields) == 4 && o.fields["attrs"] != nil)
	return hasOnlyDockerFields || isOpen || strings.HasPrefix(content, `{"`)
}

// decodeWrappedLine decodes any other envelope that holds a line as a string, such as an event of
// CloudWatch Logs, of Vector or of `journalctl -o json`.
func decodeWrappedLine(d *Decoder, envelope jsonObject) bool {
	message, _ := envelope.message()
	if envelope.text("log_source") == "auditd" || auditdRecord.MatchString(message) {
		d.skip(LinuxAuditd, envelope.line)
		return true
	}
	if message == "" || !mentionsAudit([]byte(message)) && !d.isEnvelope(envelope) {
		return false
	}
	d.decodeEnvelopeText(cloudWatchCluster(envelope.fields), message, envelope)
	return true
}

// isEnvelope reports whether an object is a shipper's record of a line, and not a program's own structured entry.
func (d *Decoder) isEnvelope(o jsonObject) bool {
	if o.fields["msg"] != nil {
		return false
	}
	return d.origin.Cluster.Distribution == "eks" || o.hasAny("source_type", "kubernetes", "logStreamName", "__REALTIME_TIMESTAMP")
}

// isBlankLine reports whether a shipper's record holds an empty line of a pod's log, as every stack trace has.
func (d *Decoder) isBlankLine(record jsonObject) bool {
	content := record.fields["log"]
	if content == nil {
		content = record.fields["message"]
	}
	if content == nil {
		content = record.child("body")["stringValue"]
	}
	return d.producer.pod != "" && string(content) == `""`
}
