package decode

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// text decodes a line that does not start as JSON. at is when something around the
// line says that it was written.
func (d *Decoder) text(line []byte, number int64, at logTime) {
	if d.sectionMarker(line) {
		return
	}
	outer := d.writer
	defer func() { d.writer = outer }()
	line = d.cutKubectlPrefix(line)
	if content, journalAt, ok := d.cutJournalHeader(line); ok {
		d.content(content, number, at.refinedBy(journalAt))
		return
	}
	stamped := parseRuntimeLine(line)
	if stamped.at.micros != 0 && (stamped.isCRI || !stamped.at.isRoundedFrom(at)) {
		at = stamped.at
	}
	if !stamped.isCRI {
		d.content(stamped.content, number, at)
		return
	}
	if stamped.isPartial {
		d.noteForm(auditsiftv1.Form_FORM_SPLIT)
	}
	d.joined(d.writer.pod+"/"+d.writer.container+"/"+string(stamped.stream), stamped.content, stamped.isPartial, number, at)
}

// content decodes one whole line as a program wrote it.
func (d *Decoder) content(line []byte, number int64, at logTime) {
	if d.joinIndented(line, number, at) {
		return
	}
	if mentionsAudit(line) {
		d.auditLine(line, number)
		return
	}
	text := plainText(line)
	if startsJSON(line) && strings.HasSuffix(text, "}") {
		d.record([]byte(text), number, at)
		return
	}
	parsed, headed := parseHeader(text)
	switch {
	case text == "":
	case !headed && jsonFragment.MatchString(text):
		// In a pod's log it is part of the entry above, which is kept without it.
		if d.writer.pod == "" || d.openEntry() == nil {
			d.skip(Malformed, number)
		}
	case d.continueEntry(text, parsed, headed):
	case auditdRecord.MatchString(text):
		d.finishEntry()
		d.skip(LinuxAuditd, number)
	case headed:
		d.startEntry(parsed, number, at)
	default:
		d.bareLine(parsed, number, at)
	}
}

// isRecord reports whether a line is JSON, or has a time of its own.
func isRecord(line []byte) bool {
	parsed, _ := parseHeader(string(line))
	return parsed.at.micros != 0 || startsJSON(line) || parseRuntimeLine(line).at.micros != 0
}

// bareLine decodes a line that has no header of its own.
func (d *Decoder) bareLine(parsed parsedLine, number int64, at logTime) {
	isCrash := crashOpening.MatchString(parsed.message)
	if isCrash {
		parsed.level = auditsiftv1.LogLevel_LOG_LEVEL_FATAL
	}
	switch {
	case at.micros != 0:
		d.startEntry(parsed, number, at)
	case isCrash || d.writer.pod != "":
		// It was written no earlier than the entry before it.
		d.startEntry(parsed, number, logTime{micros: d.latestMicros})
	case pastedTestName.MatchString(parsed.message):
		d.pastedTest = clean(parsed.message, maxNameBytes)
		d.startEntry(parsed, number, at)
	case pastedFailure.MatchString(parsed.message):
		d.startEntry(parsed, number, at)
		d.openEntry().log.Test, d.pastedTest = d.pastedTestName(), ""
	default:
		d.finishEntry()
		d.skip(Unrecognized, number)
	}
}

// A CI page shows the name of a failed test, and below it the failure in braces, with no time.
var (
	pastedTestName = regexp.MustCompile(`^[: ]*(?i:operator) (?:conditions|install|upgrade) [a-z0-9-]+`)
	pastedFailure  = regexp.MustCompile(`^\{ *(?:[A-Z]|fail )|^\s*(?:Operator (?:degraded|unavailable|progressing) \(|(?i:cluster ?operator)[/ ]\S+ .*egraded)`)
)

func (d *Decoder) pastedTestName() string {
	if d.pastedTest == "" {
		return logline.PastedFailure
	}
	return d.pastedTest
}

// jsonFragment is a line from the middle of some JSON, which may be a Secret's.
var jsonFragment = regexp.MustCompile(`^\s*"[^"]+": |^[^{]*":["{]`)

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// plainText undoes what a terminal or a web page does to a line.
func plainText(line []byte) string {
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = colourCode.ReplaceAll(line, nil)
	}
	return strings.ReplaceAll(string(bytes.TrimRight(line, jsonSpace)), "\u00a0", " ")
}

// auditLine decodes the records on a line after any prefix, such as a node's name.
func (d *Decoder) auditLine(line []byte, number int64) {
	if bytes.HasSuffix(bytes.TrimSpace(line), cloudWatchCutMark) {
		d.skip(CutByCloudWatch, number)
		return
	}
	d.stream.isOfKubernetes = true
	d.within(Cluster{}, number, func() {
		in, lastMention := windowOn(line, number), int64(lastAuditMention(line))
		// A prefix can have braces of its own, and text can follow a record.
		for found := false; d.err == nil && (in.offset() <= lastMention || startsJSON(in.rest())); found = true {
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
			// values always moves on, whatever it finds.
			in.advance(start[0])
			d.values(in)
		}
	})
}

var jsonOpening = regexp.MustCompile(`\{\s*"[^"]*"\s*:`)
