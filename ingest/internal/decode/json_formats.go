package decode

// A jsonFormat decodes one kind of JSON object, and reports true. For an object of another kind it
// reports false, and must have done nothing.
type jsonFormat func(*Decoder, jsonObject) bool

// jsonFormats is the table of JSON envelopes and JSON log formats. They are tried in order, so a
// particular format goes before a general one. It is a function because envelopes decode their
// content through it, which a variable's initializer may not do.
//
// To add a format, write a jsonFormat in the json_*.go file of its vendor, add it here, and add a case to
// jsonFormatCases. [decodeAKSRecord] is a short one to copy. Most envelopes only find their text and pass it
// to [Decoder.decodeEnvelopeText] or [Decoder.decodeEnvelopeBase64]. If the records come in a list under a
// key, that key must be in listKeys. If the envelope can carry audit records, also add it to the table
// of forms in ingest/forms_test.go, which checks that no Secret leaks from it and seeds the fuzzer.
func jsonFormats() []jsonFormat {
	return []jsonFormat{
		decodeGKEAuditEntry,
		decodeGKEContainerEntry,
		decodeAKSRecord,
		decodeLogAnalyticsRow,
		decodeOTLPRecord,
		decodePubSubPush,
		decodeFirehoseRecord,
		decodeInsightsField,
		decodeInsightsRow,
		// Add a vendor's format above this line. The formats below go by common keys such as "log" and "message".
		decodeManifestObject,
		decodeContainerRecord,
		decodeWrappedLine,
		decodeStructuredLog,
	}
}

// listKeys name the arrays whose items are records in their own right. Such an array is read an
// item at a time, so the object around it can be any size.
var listKeys = []string{
	"items",                          // EventList
	"records",                        // Azure, Firehose
	"events", "logEvents", "results", // CloudWatch Logs
	"entries",                                 // Cloud Logging
	"resourceLogs", "scopeLogs", "logRecords", // OTLP
}

// A listHeaderReader reads the other fields of an object that has one of listKeys, which apply to every
// item. It reports false if the list is to be passed over.
type listHeaderReader func(*Decoder, fields) bool

// listHeaderReaders all see every such object, so each must ignore the objects of other vendors.
var listHeaderReaders = []listHeaderReader{readSubscriptionHeader, readFirehoseHeader, readOTLPResource}

// decodeObject decodes one whole JSON object, as an audit record or by the first of jsonFormats that knows
// it. at is the time that the text around the object gives, if any.
func (d *Decoder) decodeObject(raw []byte, line int64, at logTime) {
	if d.decodeAudit(raw, line) {
		return
	}
	found := jsonObject{raw: raw, line: line, at: at}
	if !parseJSON(raw, &found.fields) {
		d.skip(Malformed, line)
		return
	}
	if found.fields["auditID"] != nil || found.fields["stageTimestamp"] != nil {
		if !d.decodeReformattedAudit(found.fields, line) {
			d.skip(Malformed, line)
		}
		return
	}
	found.at = at.refinedBy(found.ownTime())
	outer := d.producer
	defer func() { d.producer = outer }()
	// An entry in a pod's log may name another pod, but still belongs to the pod that logged it.
	if d.producer.pod == "" {
		d.producer = d.producerFromMetadata(found.fields)
	}
	for _, decode := range jsonFormats() {
		if decode(d, found) {
			return
		}
	}
	// Fluent Bit can put empty metadata beside each record.
	if len(found.fields) > 0 && !d.isBlankLine(found) {
		d.skip(Unrecognized, line)
	}
}
