package decode

import (
	"bytes"
	"errors"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/ingest/internal/source"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// decodeEnvelopeText decodes the text that an envelope holds, which can be an audit record, JSON or a log line.
// It can also be several lines, because a shipper may have joined a stack trace to its entry. cluster is what
// the envelope says of the cluster, and can be empty.
func (d *Decoder) decodeEnvelopeText(cluster Cluster, content string, envelope jsonObject) {
	if d.stream.forms&FormsOf(auditsiftv1.Form_FORM_CSV) == 0 {
		d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
	}
	d.inEnvelope(cluster, envelope.line, func() {
		lines := bytes.TrimRight([]byte(content), "\r\n")
		switch {
		case d.isCutByCloudWatch(lines, envelope):
			d.skip(CutByCloudWatch, envelope.line)
		case mentionsAudit(lines), startsJSON(lines) && json.Valid(lines):
			d.decodeTextLine(lines, envelope.line, envelope.at)
		default:
			for line := range bytes.Lines(lines) {
				d.decodeTextLine(bytes.TrimRight(line, "\r\n"), envelope.line, envelope.at)
			}
		}
	})
}

// decodeEnvelopeBase64 decodes a JSON string of base64 as a stream of its own, which can be compressed.
func (d *Decoder) decodeEnvelopeBase64(encoded json.RawMessage, line int64) {
	var content []byte
	if !parseJSON(encoded, &content) {
		d.skip(Malformed, line)
		return
	}
	d.noteForm(auditsiftv1.Form_FORM_BASE64)
	d.inEnvelope(Cluster{}, line, func() {
		err := d.options.Unpack(d.origin.Source, bytes.NewReader(content))
		switch {
		case err == nil, d.err != nil:
		case errors.As(err, new(source.LimitError)), errors.As(err, new(source.Fatal)):
			d.err = err
		default:
			d.skip(Malformed, line)
		}
	})
}

// readListHeader shows listHeaderReaders the object at the start of the window, and reports whether the object's list
// is to be read. The list's first item is headBytes into the window. The readers see all of a short object,
// but only the fields before the list of a long one.
func (d *Decoder) readListHeader(in *window, headBytes int) bool {
	const maxShortBytes = 1 << 20
	var header fields
	length, result := measureObject(in, 0, nil, maxShortBytes)
	if result != jsonComplete || !parseJSON(in.rest()[:length], &header) {
		withEmptyList := append(bytes.Clone(in.rest()[:headBytes]), "]}"...)
		parseJSON(withEmptyList, &header)
	}
	for _, read := range listHeaderReaders {
		if !read(d, header) {
			return false
		}
	}
	return true
}
