package decode

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// entry is a log entry that may have more lines to come. A shipper mixes the lines
// of many containers, so each writer has its own.
type entry struct {
	writer writer
	origin Origin
	event  *auditsiftv1.Event
	log    *auditsiftv1.LogLine
	// message is all its lines so far. text and cause are as in parsedLine.
	message     []byte
	text, cause string
	// inTrace is set once a stack trace has begun, and hasCrashed once the runtime has printed its own panic.
	inTrace, hasCrashed bool
}

// maxOpenEntries bounds how many writers' entries wait for more lines.
const maxOpenEntries = 256

// openEntry returns the current writer's, or nil.
func (d *Decoder) openEntry() *entry {
	for _, open := range d.entries {
		if open.writer == d.writer {
			return open
		}
	}
	return nil
}

func (d *Decoder) startEntry(parsed parsedLine, line int64, at logTime) {
	d.finishEntry()
	if len(d.entries) == maxOpenEntries {
		d.finishEntries()
	}
	at = at.refinedBy(parsed.at)
	if at.micros != 0 {
		d.latestMicros = at.micros
	}
	if parsed.level == auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED {
		parsed.level = levelIn(parsed.text)
	}
	log := &auditsiftv1.LogLine{
		Stamp: clean(at.stamp, maxNameBytes), Level: parsed.level, Subject: clean(parsed.subject, maxNameBytes),
		Namespace: d.writer.namespace, Pod: d.writer.pod, Container: d.writer.container, Node: d.writer.node, Component: d.writer.program,
	}
	// The parts of a parsed line can point into the read buffer, which the next line may replace.
	d.entries = append(d.entries, &entry{
		writer: d.writer, origin: d.origin, log: log, event: &auditsiftv1.Event{TimeMicros: at.micros, Line: line, Log: log},
		message: []byte(parsed.message), text: clean(parsed.text, maxMessageBytes), cause: clean(parsed.cause, maxMessageBytes),
		hasCrashed: crashOpening.MatchString(parsed.message), inTrace: strings.HasPrefix(parsed.message, tracebackOpening),
	})
}

// tracebackOpening is how Python begins a stack trace.
const tracebackOpening = "Traceback (most recent"

var (
	// crashOpening is what Go's runtime prints as a process dies.
	crashOpening = regexp.MustCompile(`^(?:panic|fatal error): `)
	// traceLine is a line of a stack trace that is not indented: Go's, zap's, Java's or Python's.
	traceLine = regexp.MustCompile(`^(?:goroutine \d+ .*\]:$|created by |\[signal |\[originating from|runtime stack:|\.\.\.additional frames|exit status \d+$|` +
		`/\S+\.(?:go|s):\d+|[\w./@%*()\[\]·-]+\(.*\)$|(?:[\w.@%-]+/|main\.|runtime\.)[\w./@%*()\[\]·-]*[\w\]]$|Caused by: |Traceback \(most recent|` +
		`(?:[a-z]\w*\.)+[\w$]+(?:Exception|Error)(?:$|: ))`)
	// raisedLine ends a traceback of Python's, or leads to the next.
	raisedLine = regexp.MustCompile(`^(?:[\w.]+(?:Exception|Error)(?:$|: )|Exception: |During handling of the above exception|The above exception was)`)
	// conditionLine is a later line of an operator's condition, to which the installer
	// gives a header of its own.
	conditionLine = regexp.MustCompile(`^[A-Z]\w*(?:Degraded|Available|Progressing): `)
)

// continueEntry reports whether it joined a line to the entry before it.
func (d *Decoder) continueEntry(line string, parsed parsedLine, headed bool) bool {
	open := d.openEntry()
	isIndented := strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") || strings.HasPrefix(line, "- ")
	switch {
	case open == nil:
		return false
	case strings.HasPrefix(line, tracebackOpening) && !open.inTrace && open.log.Level < auditsiftv1.LogLevel_LOG_LEVEL_WARNING:
		// Nothing caught this exception, or it would follow an error.
		return false
	case !headed && (open.inTrace && (isIndented || raisedLine.MatchString(line)) || traceLine.MatchString(line)):
		open.addTraceLine(line)
		return true
	case isIndented:
		return open.addLine(line)
	case headed:
		return parsed.at.micros == 0 && conditionLine.MatchString(parsed.message) && open.addLine(parsed.message)
	case crashOpening.MatchString(line) && !open.hasCrashed && strings.HasPrefix(open.text, "Observed a panic"):
		// client-go logs a panic and then lets it go on. That is one crash, and its own trace says more.
		open.message = append(open.message[:min(len(open.message), maxMessageBytes/2)], "\n"+line...)
		open.hasCrashed, open.log.Level = true, auditsiftv1.LogLevel_LOG_LEVEL_FATAL
		return true
	}
	// A pasted failure goes on to its closing brace.
	isUnclosed := open.log.Test != "" && strings.HasPrefix(open.text, "{") && open.message[len(open.message)-1] != '}'
	return isUnclosed && open.addLine(line)
}

// addLine reports false if the entry is too long for it.
func (e *entry) addLine(line string) bool {
	if len(e.message)+len(line) >= maxMessageBytes {
		return false
	}
	// klog puts a value of several lines below "err=<".
	if e.cause == "<" {
		e.cause = strings.Clone(strings.TrimSpace(line))
	}
	e.message = append(append(e.message, '\n'), line...)
	return true
}

// addTraceLine drops the end of a long dump, which as entries of their own would mean nothing.
func (e *entry) addTraceLine(line string) {
	e.inTrace = true
	e.addLine(line)
	if strings.HasPrefix(e.text, tracebackOpening) && raisedLine.MatchString(line) {
		e.cause = clean(line, maxMessageBytes)
	}
}

// finishEntry ends the current writer's entry.
func (d *Decoder) finishEntry() {
	open := d.openEntry()
	if open == nil {
		return
	}
	d.entries = slices.DeleteFunc(d.entries, func(other *entry) bool { return other == open })
	d.emitEntry(open)
}

func (d *Decoder) finishEntries() {
	for _, open := range d.entries {
		d.emitEntry(open)
	}
	d.entries = d.entries[:0]
}

func (d *Decoder) emitEntry(e *entry) {
	if len(e.message) == 0 {
		return
	}
	if mentionsAudit(e.message) {
		d.skip(Malformed, e.event.Line)
		return
	}
	e.log.Message = redactLog(borrow(string(e.message), maxMessageBytes))
	e.log.Template = logline.Template(redactLog(e.text), logline.WithoutName(redactLog(e.cause), e.log.Subject))
	e.log.Occurrence = d.repeats.next(e)
	d.emit(e.origin, e.event, nil)
}

// repeats numbers the entries of one stream that cannot otherwise be told apart, so that
// they are not taken for copies. It forgets a writer's entries once that writer's time has
// moved by a second, and so a stream that holds a whole log twice does give copies.
type repeats map[writer]*recentEntries

type recentEntries struct {
	since  int64
	counts map[uint64]int32
}

func (r repeats) next(e *entry) int32 {
	const mostWriters, mostEntries = 4096, 1 << 14
	at, seen := e.event.TimeMicros, r[e.writer]
	if seen == nil {
		if len(r) == mostWriters {
			clear(r)
		}
		seen = new(recentEntries)
		r[e.writer] = seen
	}
	if seen.counts == nil || max(at-seen.since, seen.since-at) > 1e6 || len(seen.counts) == mostEntries {
		seen.since, seen.counts = at, map[uint64]int32{}
	}
	key := xxh3.HashStringSeed(e.log.Message, uint64(at)^xxh3.HashString(e.log.Test))
	seen.counts[key]++
	return seen.counts[key] - 1
}
