package decode

import (
	"bytes"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// sniffBytes is how much of the start of a stream, or of a line, decides its format.
const sniffBytes = 1024

// decodeStream chooses a decoder for a whole stream by the stream's first bytes.
func (d *Decoder) decodeStream(in *window) error {
	in.noteBuffered = d.noteBuffered
	in.skipPadding()
	head := bytes.Clone(in.peek(sniffBytes))
	switch {
	case isMessagePack(head):
		// A stream with no name comes from a shipper, which encoded it only for the journey.
		// The user has the same records as plain logs, which jq can read.
		if d.origin.Source != "" {
			d.noteForm(auditsiftv1.Form_FORM_OTHER)
		}
		d.decodeMessagePack(in)
	case isUnsupportedArchive(head):
		d.skip(UnsupportedArchive, 0)
	// An audit log can start with binary remains of a crash.
	case isBinary(head) && !mentionsAudit(in.peek(readBytes)):
		d.skip(BinaryFile, 0)
	case htmlOpening.Match(head):
		d.skip(NotALog, 0)
	case collectionStamp.Match(head):
		d.emitCollectionStart(head)
	case isJUnit(head):
		d.decodeJUnit(in)
	case usesCarriageReturns(head):
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
		lines := &window{content: carriageReturnReader{in}, line: in.line, noteBuffered: d.noteBuffered}
		d.decodeTextStream(lines, lines.peek(sniffBytes))
	default:
		d.decodeTextStream(in, head)
	}
	if d.err != nil {
		return d.err
	}
	return in.failure()
}

// decodeTextStream decodes a stream of text as YAML manifests, as CSV, or else record by record.
func (d *Decoder) decodeTextStream(in *window, head []byte) {
	if mentionsAudit(head) || bytes.Contains(head, []byte(`"apiVersion"`)) {
		d.stream.looksLikeKubernetes = true
	}
	isPodLog := d.producer.pod != ""
	hasJSON := bytes.Contains(head, []byte(`{"`))
	hasCSVQuotes := bytes.Contains(head, []byte(`""`))
	switch {
	case !isPodLog && isYAMLManifest(head):
		d.decodeYAML(in)
	case !isPodLog && !hasJSON, hasCSVQuotes:
		if header, isCSV := findCSVHeader(in.peek(csvSniffBytes(head))); isCSV {
			d.decodeCSV(in, header)
			return
		}
	}
	d.decodeRecords(in)
}

// decodeRecords is the main loop. It reads JSON values, YAML objects and lines of text, in any mixture.
func (d *Decoder) decodeRecords(in *window) {
	var ahead *readAhead
	defer func() { ahead.stop() }()
	for d.err == nil {
		if ahead == nil && d.shouldReadAhead(in) {
			ahead = d.startReadAhead(in)
		}
		if ahead != nil && d.joinPiece(in, ahead) {
			continue
		}
		if !in.skipPadding() {
			return
		}
		head, _ := in.peekLine(sniffBytes)
		switch {
		case startsJSON(head):
			d.decodeJSON(in)
		case d.producer.pod == "" && opensYAMLObject(head):
			d.finishEntry()
			d.decodeYAML(in)
		default:
			d.readTextLine(in)
		}
	}
}

// readTextLine takes one line of text off the window and decodes it.
func (d *Decoder) readTextLine(in *window) {
	number := in.line
	line, fits := in.takeLine()
	if !fits {
		d.skip(TooLong, number)
		return
	}
	line = bytes.TrimRight(line, "\r\x00")
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}
	endsSection := bytes.HasPrefix(line, sectionEnd)
	d.decodeTextLine(line, number, logTime{})
	// kubectl cluster-info dump prints more manifests after a pod's log.
	if endsSection && in.skipPadding() && isYAMLManifest(in.peek(sniffBytes)) {
		d.decodeYAML(in)
	}
}
