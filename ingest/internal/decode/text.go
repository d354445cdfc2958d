package decode

import (
	"bytes"
	"regexp"
	"strings"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// logTime is a log line's time, and how the line spelled it.
type logTime struct {
	micros int64
	stamp  string
}

// or prefers a full date to one without a year, and that to none.
func (t logTime) or(other logTime) logTime {
	if t.micros > 0 || t.micros < 0 && other.micros <= 0 {
		return t
	}
	return other
}

// yearless reads a date that has no year. It falls in year 0, a leap year, and
// so before 1970.
func yearless(layout, stamp string) logTime {
	at, err := time.Parse(layout, stamp)
	if err != nil {
		return logTime{}
	}
	return logTime{at.UnixMicro(), stamp}
}

// A textForm recognises one style of log line.
type textForm func(line string) (message string, at logTime, ok bool)

var textForms = []textForm{klogLine, logfmtLine, consoleLine, monitorLine}

// text decodes a line that does not start as JSON.
func (d *Decoder) text(line []byte, number int64, at logTime) {
	stamped := parseRuntimeLine(line)
	if !stamped.isCRI {
		d.content(stamped.content, number, stamped.at.or(at))
		return
	}
	d.joined(string(stamped.stream), stamped.content, stamped.isPartial, number, stamped.at)
}

// content decodes one whole line as a program wrote it. at is when something
// around the line says that it was written.
func (d *Decoder) content(line []byte, number int64, at logTime) {
	if d.joinIndented(line, number, at) {
		return
	}
	if mentionsAudit(line) {
		d.prefixedJSON(line, number)
		return
	}
	text := plainText(line)
	if startsJSON(line) && strings.HasSuffix(text, "}") {
		d.record([]byte(text), number, at)
		return
	}
	message, ownAt, headed := parseHeader(text)
	if !headed && jsonFragment.MatchString(text) {
		d.skip(Malformed, number)
		return
	}
	if d.continueEntry(text) {
		return
	}
	if headed && ownAt.micros == 0 && conditionLine.MatchString(message) && d.extendEntry(message) {
		return
	}
	switch d.finishEntry(); {
	case auditdRecord.MatchString(text):
		d.skip(LinuxAuditd, number)
	case !headed && at.micros == 0:
		d.skip(Unrecognized, number)
	case message != "":
		d.startEntry(message, number, at.or(ownAt))
	}
}

// jsonFragment is a line from the middle of some JSON, which may be a Secret's.
var jsonFragment = regexp.MustCompile(`^\s*"[^"]+": |^[^{]*":["{]`)

// conditionLine is a later line of an operator's condition, to which the installer
// gives a header of its own.
var conditionLine = regexp.MustCompile(`^[A-Z]\w*(?:Degraded|Available|Progressing): `)

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// plainText undoes what a terminal or a web page does to a line.
func plainText(line []byte) string {
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = colourCode.ReplaceAll(line, nil)
	}
	return strings.ReplaceAll(string(bytes.TrimRight(line, jsonSpace)), "\u00a0", " ")
}

// parseHeader returns a line that is in no known style as it is.
func parseHeader(line string) (message string, at logTime, ok bool) {
	for _, form := range textForms {
		if message, at, ok := form(line); ok {
			return message, at, true
		}
	}
	return line, logTime{}, false
}

// prefixedJSON decodes the records on a line after any prefix, such as a node's
// name or the journal's header.
func (d *Decoder) prefixedJSON(line []byte, number int64) {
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
			// values always moves on, whatever it finds.
			in.advance(start[0])
			d.values(in)
		}
	})
}

var jsonOpening = regexp.MustCompile(`\{\s*"[^"]*"\s*:`)

var klogHeader = regexp.MustCompile(`(?:^| )[IWEF](\d{4} \d\d:\d\d:\d\d\.\d{6}) +\d+ [^ \]]+:\d+\] ?`)

func klogLine(line string) (string, logTime, bool) {
	const longestPrefix = 300
	header := klogHeader.FindStringSubmatchIndex(line[:min(len(line), longestPrefix)])
	if header == nil {
		return "", logTime{}, false
	}
	return unquoteFirst(line[header[1]:]), yearless("0102 15:04:05.000000", line[header[2]:header[3]]), true
}

var logfmtHeader = regexp.MustCompile(`^(?:(?:time|ts)="?([^" ]+)"? )?level=\w+ (?:[\w.]+=\S* )*?msg=`)

// logfmtLine reads logrus, which the OpenShift installer writes. In a CI job's
// output the time is left out and the message is not quoted.
func logfmtLine(line string) (string, logTime, bool) {
	header := logfmtHeader.FindStringSubmatch(line)
	if header == nil {
		return "", logTime{}, false
	}
	return unquoteFirst(line[len(header[0]):]), logTime{parseMicros(header[1]), header[1]}, true
}

var consoleHeader = regexp.MustCompile(`^(?:DEBUG|INFO|WARNING|ERROR|FATAL) +`)

// consoleLine reads what the installer prints on a terminal.
func consoleLine(line string) (string, logTime, bool) {
	header := consoleHeader.FindString(line)
	return line[len(header):], logTime{}, header != ""
}

var monitorHeader = regexp.MustCompile(`^([A-Z][a-z]{2} \d\d \d\d:\d\d:\d\d\.\d{3}) (?:- \S+ +)?[IWE] `)

// monitorLine reads the cluster monitor of openshift-tests.
func monitorLine(line string) (string, logTime, bool) {
	header := monitorHeader.FindStringSubmatch(line)
	if header == nil {
		return "", logTime{}, false
	}
	return line[len(header[0]):], yearless("Jan 02 15:04:05.000", header[1]), true
}

func (d *Decoder) startEntry(message string, line int64, at logTime) {
	d.finishEntry()
	d.entryOrigin, d.entry = d.origin, &auditsiftv1.Event{
		TimeMicros: at.micros, Line: line,
		Log: &auditsiftv1.LogLine{Message: message, Stamp: clean(at.stamp, maxNameBytes)},
	}
}

// continueEntry joins the later lines of a multi-line entry, such as a YAML
// dump, to its first.
func (d *Decoder) continueEntry(line string) bool {
	indented := strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") || strings.HasPrefix(line, "- ")
	return indented && d.extendEntry(line)
}

func (d *Decoder) extendEntry(line string) bool {
	if d.entry == nil || len(d.entry.Log.Message)+len(line) >= maxMessageBytes {
		return false
	}
	d.entry.Log.Message += "\n" + line
	return true
}

func (d *Decoder) finishEntry() {
	entry := d.entry
	if d.entry = nil; entry == nil {
		return
	}
	if mentionsAudit([]byte(entry.Log.Message)) {
		d.skip(Malformed, entry.Line)
		return
	}
	entry.Log.Message = redactLog(clean(entry.Log.Message, maxMessageBytes))
	d.emit(d.entryOrigin, entry, nil)
}
