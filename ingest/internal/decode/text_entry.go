package decode

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// entry is a log entry that may still get more lines, such as those of a stack trace. Each producer has
// its own open entry, because a shipper mixes the lines of many containers.
type entry struct {
	producer producer
	origin   Origin
	event    *auditsiftv1.Event
	log      *auditsiftv1.LogLine
	// message is all the entry's lines so far.
	message []byte
	// text and cause are as in [parsedLine].
	text, cause string
	// inTrace is set once a stack trace has begun.
	inTrace bool
	// hasCrashed is set once the entry includes the panic that Go's runtime prints.
	hasCrashed bool
}

// maxOpenEntries bounds how many producers' entries can wait for more lines.
const maxOpenEntries = 256

// openEntry returns the current producer's open entry, or nil.
func (d *Decoder) openEntry() *entry {
	for _, open := range d.openEntries {
		if open.producer == d.producer {
			return open
		}
	}
	return nil
}

// startEntry finishes the current producer's open entry, and opens another with its first line.
// at is the time that a prefix or an envelope gives, if any.
func (d *Decoder) startEntry(parsed parsedLine, line int64, at logTime) {
	d.finishEntry()
	if len(d.openEntries) == maxOpenEntries {
		d.finishEntries()
	}
	at = at.refinedBy(parsed.at)
	if at.micros != 0 {
		d.latestMicros = at.micros
	}
	if parsed.level == auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED {
		parsed.level = guessLevel(parsed.text)
	}
	log := &auditsiftv1.LogLine{
		Stamp:     copyText(at.stamp, maxNameBytes),
		Level:     parsed.level,
		Subject:   copyText(parsed.subject, maxNameBytes),
		Namespace: d.producer.namespace,
		Pod:       d.producer.pod,
		Container: d.producer.container,
		Node:      d.producer.node,
		Component: d.producer.program,
	}
	// The parts of a parsed line can point into the read buffer, which the next line may replace.
	d.openEntries = append(d.openEntries, &entry{
		producer:   d.producer,
		origin:     d.origin,
		event:      &auditsiftv1.Event{TimeMicros: at.micros, Line: line, Log: log},
		log:        log,
		message:    []byte(parsed.message),
		text:       copyText(parsed.text, maxMessageBytes),
		cause:      copyText(parsed.cause, maxMessageBytes),
		inTrace:    strings.HasPrefix(parsed.message, logline.TracebackOpening),
		hasCrashed: crashOpening.MatchString(parsed.message),
	})
}

// crashOpening matches what Go's runtime prints as a process dies.
var crashOpening = regexp.MustCompile(`^(?:panic|fatal error): `)

// traceLine matches a line of a stack trace from Go, zap, Java or Python that is not indented.
var traceLine = regexp.MustCompile(`^(?:` +
	// The headings and the endings of Go's traces.
	`goroutine \d+ .*\]:$|created by |\[signal |\[originating from|runtime stack:|\.\.\.additional frames|exit status \d+$|` +
	// A Go file, a call, or a function's name alone as zap writes it.
	`/\S+\.(?:go|s):\d+|[\w./@%*()\[\]·-]+\(.*\)$|(?:[\w.@%-]+/|main\.|runtime\.)[\w./@%*()\[\]·-]*[\w\]]$|` +
	// Java and Python.
	`Caused by: |Traceback \(most recent|(?:[a-z]\w*\.)+[\w$]+(?:Exception|Error)(?:$|: ))`)

// raisedLine matches the line that ends a Python traceback, or that leads to the next traceback.
var raisedLine = regexp.MustCompile(
	`^(?:[\w.]+(?:Exception|Error)(?:$|: )|Exception: |During handling of the above exception|The above exception was)`)

// conditionLine matches a later line of an operator's condition, to which the OpenShift installer
// gives a header of its own.
var conditionLine = regexp.MustCompile(`^[A-Z]\w*(?:Degraded|Available|Progressing): `)

// continueEntry adds a line to the current producer's open entry if the line belongs there, and reports whether it did.
func (d *Decoder) continueEntry(line string, parsed parsedLine, hasHeader bool) bool {
	open := d.openEntry()
	isIndented := strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") || strings.HasPrefix(line, "- ")
	switch {
	case open == nil:
		return false
	case strings.HasPrefix(line, logline.TracebackOpening) && !open.inTrace && open.log.Level < auditsiftv1.LogLevel_LOG_LEVEL_WARNING:
		// An exception that was caught would follow a warning or an error, so this traceback is an entry of its own.
		return false
	case !hasHeader && (open.inTrace && (isIndented || raisedLine.MatchString(line)) || traceLine.MatchString(line)):
		open.addTraceLine(line)
		return true
	case isIndented:
		return open.addLine(line)
	case hasHeader:
		return parsed.at.micros == 0 && conditionLine.MatchString(parsed.message) && open.addLine(parsed.message)
	case crashOpening.MatchString(line) && !open.hasCrashed && strings.HasPrefix(open.text, "Observed a panic"):
		// client-go logs a panic and then lets the process die of it. That is one crash, and the runtime's
		// trace says more, so the first trace is shortened to leave room for it.
		open.message = append(open.message[:min(len(open.message), maxMessageBytes/2)], "\n"+line...)
		open.hasCrashed = true
		open.log.Level = auditsiftv1.LogLevel_LOG_LEVEL_FATAL
		return true
	}
	// A pasted failure goes on to its closing brace.
	isUnclosed := open.log.Test != "" && strings.HasPrefix(open.text, "{") && open.message[len(open.message)-1] != '}'
	return isUnclosed && open.addLine(line)
}

// addLine appends a line to the message. It reports false, and drops the line, if the message would be too long.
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

// addTraceLine appends a line of a stack trace. It drops the last lines of a long trace, which would mean
// nothing as entries of their own.
func (e *entry) addTraceLine(line string) {
	e.inTrace = true
	e.addLine(line)
	if strings.HasPrefix(e.text, logline.TracebackOpening) && raisedLine.MatchString(line) {
		e.cause = copyText(line, maxMessageBytes)
	}
}

// finishEntry emits the current producer's open entry, if there is one.
func (d *Decoder) finishEntry() {
	open := d.openEntry()
	if open == nil {
		return
	}
	d.openEntries = slices.DeleteFunc(d.openEntries, func(other *entry) bool { return other == open })
	d.emitEntry(open)
}

// finishEntries emits the open entries of all producers.
func (d *Decoder) finishEntries() {
	for _, open := range d.openEntries {
		d.emitEntry(open)
	}
	d.openEntries = d.openEntries[:0]
}

// emitEntry redacts a finished entry, gives it a template and emits it. An entry that holds part of an audit record is skipped.
func (d *Decoder) emitEntry(e *entry) {
	if len(e.message) == 0 {
		return
	}
	if mentionsAudit(e.message) {
		d.skip(Malformed, e.event.Line)
		return
	}
	e.log.Message = redactLog(validText(string(e.message), maxMessageBytes))
	e.log.Template = logline.Template(redactLog(e.text), logline.WithoutName(redactLog(e.cause), e.log.Subject))
	e.log.Occurrence = d.occurrences.next(e)
	d.emit(e.origin, e.event, nil)
}

// occurrenceCounter numbers the entries of one stream that have the same producer, time and message, so that
// they are not taken for copies of each other. It forgets a producer's entries once that producer's time has
// moved by a second, so a stream that holds a whole log twice still gives copies.
type occurrenceCounter map[producer]*recentEntries

// recentEntries counts one producer's entries by their hash, within a second of the time since.
type recentEntries struct {
	since  int64
	counts map[uint64]int32
}

// next counts an entry, and returns how many identical entries came before it.
func (c occurrenceCounter) next(e *entry) int32 {
	const maxProducers, maxEntries = 4096, 1 << 14
	recent := c[e.producer]
	if recent == nil {
		if len(c) == maxProducers {
			clear(c)
		}
		recent = new(recentEntries)
		c[e.producer] = recent
	}
	at := e.event.TimeMicros
	hasTimeMoved := max(at-recent.since, recent.since-at) > time.Second.Microseconds()
	if recent.counts == nil || hasTimeMoved || len(recent.counts) == maxEntries {
		*recent = recentEntries{since: at, counts: map[uint64]int32{}}
	}
	key := xxh3.HashStringSeed(e.log.Message, uint64(at)^xxh3.HashString(e.log.Test))
	recent.counts[key]++
	return recent.counts[key] - 1
}
