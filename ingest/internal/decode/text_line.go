package decode

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// decodeTextLine takes the prefixes of kubectl, journalctl and container runtimes off a line, and decodes the
// rest. at is the time that an envelope around the line gives, if any.
func (d *Decoder) decodeTextLine(line []byte, number int64, at logTime) {
	isMarker := d.takeSectionMarker(line)
	if isMarker {
		return
	}
	outer := d.producer
	defer func() { d.producer = outer }()
	line = d.cutKubectlPrefix(line)
	content, journalAt, isJournal := d.cutJournalHeader(line)
	if isJournal {
		d.decodeProgramLine(content, number, at.refinedBy(journalAt))
		return
	}
	stamped := parseRuntimeLine(line)
	if stamped.at.micros != 0 && (stamped.isCRI || !stamped.at.isRoundedFrom(at)) {
		at = stamped.at
	}
	if !stamped.isCRI {
		d.decodeProgramLine(stamped.content, number, at)
		return
	}
	if stamped.isPartial {
		d.noteForm(auditsiftv1.Form_FORM_SPLIT)
	}
	stream := d.producer.pod + "/" + d.producer.container + "/" + string(stamped.stream)
	d.joinPart(stream, stamped.content, stamped.isPartial, number, at)
}

// decodeProgramLine decodes one whole line as a program wrote it, with no prefix from any other tool.
func (d *Decoder) decodeProgramLine(line []byte, number int64, at logTime) {
	isIndentedJSON := d.joinIndentedJSON(line, number, at)
	if isIndentedJSON {
		return
	}
	if mentionsAudit(line) {
		d.decodeAuditLine(line, number)
		return
	}
	text := plainText(line)
	if startsJSON(line) && strings.HasSuffix(text, "}") {
		d.decodeObject([]byte(text), number, at)
		return
	}
	if text == "" {
		return
	}
	parsed, hasHeader := parseHeader(text)
	if !hasHeader && jsonFragment.MatchString(text) {
		// In a pod's log the fragment belongs to the entry above, which is kept without it.
		if d.producer.pod == "" || d.openEntry() == nil {
			d.skip(Malformed, number)
		}
		return
	}
	isContinuation := d.continueEntry(text, parsed, hasHeader)
	switch {
	case isContinuation:
	case auditdRecord.MatchString(text):
		d.finishEntry()
		d.skip(LinuxAuditd, number)
	case hasHeader:
		d.startEntry(parsed, number, at)
	default:
		d.decodeHeaderlessLine(parsed, number, at)
	}
}

// isJSONOrTimestamped reports whether a line starts as JSON, or has a time of its own.
func isJSONOrTimestamped(line []byte) bool {
	parsed, _ := parseHeader(string(line))
	return parsed.at.micros != 0 || startsJSON(line) || parseRuntimeLine(line).at.micros != 0
}

// decodeHeaderlessLine decodes a line that has no header and continues no entry. The line is skipped
// unless something else shows that it is part of a log.
func (d *Decoder) decodeHeaderlessLine(parsed parsedLine, number int64, at logTime) {
	isCrash := crashOpening.MatchString(parsed.message)
	if isCrash {
		parsed.level = auditsiftv1.LogLevel_LOG_LEVEL_FATAL
	}
	switch {
	case at.micros != 0:
		d.startEntry(parsed, number, at)
	case isCrash || d.producer.pod != "":
		// The line was written no earlier than the entry before it.
		d.startEntry(parsed, number, logTime{micros: d.latestMicros})
	case pastedTestName.MatchString(parsed.message):
		d.pastedTest = copyText(parsed.message, maxNameBytes)
		d.startEntry(parsed, number, at)
	case pastedFailure.MatchString(parsed.message):
		d.startEntry(parsed, number, at)
		d.openEntry().log.Test = cmp.Or(d.pastedTest, logline.PastedFailure)
		d.pastedTest = ""
	default:
		d.finishEntry()
		d.skip(Unrecognized, number)
	}
}

// Text that is pasted from a CI page has the name of a failed test, and below it the failure in braces, with no time.
var (
	pastedTestName = regexp.MustCompile(`^[: ]*(?i:operator) (?:conditions|install|upgrade) [a-z0-9-]+`)
	pastedFailure  = regexp.MustCompile(`^\{ *(?:[A-Z]|fail )|` +
		`^\s*(?:Operator (?:degraded|unavailable|progressing) \(|(?i:cluster ?operator)[/ ]\S+ .*egraded)`)
)

// jsonFragment matches a line from the middle of some JSON. Such a line is never kept, as it may be part of a Secret.
var jsonFragment = regexp.MustCompile(`^\s*"[^"]+": |^[^{]*":["{]`)

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// plainText returns a line without trailing space, a terminal's colour codes or a web page's non-breaking spaces.
func plainText(line []byte) string {
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = colourCode.ReplaceAll(line, nil)
	}
	return strings.ReplaceAll(string(bytes.TrimRight(line, jsonSpace)), "\u00a0", " ")
}

// jsonOpening matches the start of a JSON object, up to its first value.
var jsonOpening = regexp.MustCompile(`\{\s*"[^"]*"\s*:`)

// decodeAuditLine decodes the audit records on a line that can have any prefix, such as a node's name.
func (d *Decoder) decodeAuditLine(line []byte, number int64) {
	if bytes.HasSuffix(bytes.TrimSpace(line), cloudWatchCutSuffix) {
		d.skip(CutByCloudWatch, number)
		return
	}
	d.stream.looksLikeKubernetes = true
	d.inEnvelope(Cluster{}, number, func() {
		in := windowOn(line, number)
		lastMention := int64(lastAuditMention(line))
		// A prefix can have braces of its own, and text can follow a record.
		found := false
		for d.err == nil && (in.offset() <= lastMention || startsJSON(in.rest())) {
			start := jsonOpening.FindIndex(in.rest())
			if start == nil {
				if !found {
					d.skip(Malformed, number)
				}
				return
			}
			if found || bytes.Contains(line[:start[0]], []byte(`{"`)) {
				d.noteForm(auditsiftv1.Form_FORM_OTHER)
			}
			in.advance(start[0])
			// The loop ends because decodeJSON always moves the window on, whatever it finds.
			d.decodeJSON(in)
			found = true
		}
	})
}
