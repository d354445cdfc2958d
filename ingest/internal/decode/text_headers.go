package decode

import (
	"regexp"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// parsedLine is a log line with its header taken off.
type parsedLine struct {
	// message is everything after the header, including a structured entry's fields.
	message string
	// text is the message without a structured entry's fields.
	text string
	// cause is a structured entry's error field, or empty.
	cause string
	// subject is the object that a structured entry is about, as NAME or NAMESPACE/NAME, or empty.
	subject string
	level   auditsiftv1.LogLevel
	at      logTime
}

// plainMessage returns the parsedLine for a message that has no fields.
func plainMessage(message string) parsedLine { return parsedLine{message: message, text: message} }

// A textHeader parses the lines of one logging library. It reports false for a line in any other style.
type textHeader func(line string) (parsedLine, bool)

// textHeaders is the table of the styles of text log line. They are tried in order, so a particular
// style goes before a general one.
//
// To add a style, write a textHeader in this file, add it here, and add a case to textHeaderCases.
// [parseOpenShiftMonitor] is a short one to copy. Set the level with [parseLevel], and the time with
// [parseLogTime], or with [parseYearless] if it has no year. Every log line can be passed to every textHeader, so
// each should reject other lines quickly, for example with a pattern that starts with ^.
var textHeaders = []textHeader{
	parseKlog,
	parseLogfmt,
	parseOpenShiftMonitor,
	// Add a style above this line. The style below takes any line that starts with a time or a level.
	parseTimeAndLevel,
}

// parseHeader parses a line by the first of textHeaders that knows it. If none does, parseHeader returns
// the whole line as the message, and false.
func parseHeader(line string) (parsedLine, bool) {
	for _, parse := range textHeaders {
		if parsed, ok := parse(line); ok {
			return parsed, true
		}
	}
	return plainMessage(line), false
}

// klogHeader matches "I0512 14:00:01.500000 1 main.go:12] ".
var klogHeader = regexp.MustCompile(`^([IWEF])(\d{4} \d\d:\d\d:\d\d\.\d{6}) +\d+ [^ \]]+:\d+\] ?`)

// parseKlog parses klog's text format. It allows any prefix before the header, such as a node's name.
func parseKlog(line string) (parsedLine, bool) {
	const maxPrefixBytes = 300
	for start := range min(len(line), maxPrefixBytes) {
		startsWord := start == 0 || line[start-1] == ' '
		if !startsWord || strings.IndexByte("IWEF", line[start]) < 0 {
			continue
		}
		if header := klogHeader.FindStringSubmatch(line[start:min(len(line), start+maxPrefixBytes)]); header != nil {
			parsed := parseKlogBody(line[start+len(header[0]):])
			parsed.level = parseLevel(header[1])
			parsed.at = parseYearless("0102 15:04:05.000000", header[2])
			return parsed, true
		}
	}
	return parsedLine{}, false
}

// parseKlogBody parses free text, a quoted message with fields, or klogr's `NAME "msg"="…"` with fields.
func parseKlogBody(body string) parsedLine {
	parsed := plainMessage(body)
	if start := strings.Index(body, `"msg"="`); start >= 0 && strings.Count(body[:start], " ") <= 2 {
		pairs := parsePairs(body[start:])
		parsed.setStructured(pairs.get("msg"), pairs)
	} else if text, rest, isQuoted := cutQuoted(body); isQuoted {
		parsed.message = text + rest
		// A sentence can start with a quoted name too.
		if pairs := parsePairs(rest); len(pairs) > 0 || rest == "" {
			parsed.setStructured(text, pairs)
		}
	}
	return parsed
}

var logfmtOpening = regexp.MustCompile(`^(?:time|ts|t|level|lvl|msg)=`)

// parseLogfmt parses the key=value lines of logrus, slog and go-kit. In a CI job's output, the OpenShift
// installer leaves the time out and does not quote the message.
func parseLogfmt(line string) (parsedLine, bool) {
	if !logfmtOpening.MatchString(line) {
		return parsedLine{}, false
	}
	pairs := parsePairs(line)
	level := pairs.get("level", "lvl")
	if level == "" {
		return parsedLine{}, false
	}
	parsed := plainMessage(line)
	_, body, hasMessage := strings.Cut(" "+line, " msg=")
	if text, rest, isQuoted := cutQuoted(body); isQuoted {
		parsed.message = text + rest
		parsed.setStructured(text, pairs)
	} else if hasMessage {
		parsed = plainMessage(body)
	} else {
		parsed.setStructured("", pairs)
	}
	parsed.level = parseLevel(level)
	parsed.at = parseLogTime([]byte(pairs.get("time", "ts", "t")))
	return parsed, true
}

// monitorHeader matches "May 12 14:00:01.500 E ", which can have a duration before the level.
var monitorHeader = regexp.MustCompile(`^([A-Z][a-z]{2} \d\d \d\d:\d\d:\d\d\.\d{3}) (?:- \S+ +)?[IWE] `)

// parseOpenShiftMonitor parses a line of the cluster monitor in openshift-tests. The line gets no level,
// because the monitor's levels rate the cluster and are not those of a component's own log.
func parseOpenShiftMonitor(line string) (parsedLine, bool) {
	header := monitorHeader.FindStringSubmatch(line)
	if header == nil {
		return parsedLine{}, false
	}
	parsed := plainMessage(line[len(header[0]):])
	parsed.at = parseYearless("Jan 02 15:04:05.000", header[1])
	return parsed, true
}

// timePrefix matches a date and time, or zap's seconds since 1970.
var timePrefix = regexp.MustCompile(`^\[?(` + dateAndTime + `)(?: UTC)?\]?(?:\s+|$)|^(\d{10}(?:\.\d+)?|\d\.\d+e\+09)\t`)

// levelPrefix matches a level as a word, in brackets, as logrus writes it for a terminal, or as capnslog's letter.
var levelPrefix = regexp.MustCompile(`^(?:` +
	`(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|DPANIC|PANIC|FATAL|L(?:EVEL|evel)\(-\d+\)):?\s+|` +
	`(debug|info|warn|error|dpanic|fatal)\t|` +
	`\[((?i:debug|info|notice|warn|warning|error|crit|emerg|fatal))\]:?\s+|` +
	`(TRAC|DEBU|INFO|WARN|ERRO|FATA|PANI)\[[^\]]*\] |` +
	`([TDINWEC]) \| )`)

// parseTimeAndLevel parses a line that starts with a time, a level or both, in either order. That covers
// zap's console format, capnslog, Go's and Python's own loggers, and the OpenShift installer on a terminal.
func parseTimeAndLevel(line string) (parsedLine, bool) {
	at, body := cutTime(line)
	level := levelPrefix.FindStringSubmatch(body)
	if level == nil {
		parsed := plainMessage(body)
		parsed.at = at
		return parsed, at.micros != 0
	}
	body = body[len(level[0]):]
	if at.micros == 0 {
		at, body = cutTime(body)
	}
	parsed := plainMessage(body)
	if strings.HasSuffix(level[0], "\t") {
		parsed = parseZapColumns(body)
	}
	parsed.level = parseLevel(strings.Join(level[1:], ""))
	parsed.at = at
	return parsed, true
}

// cutTime takes a timePrefix off a line. For a line without one, it returns the zero logTime and the whole line.
func cutTime(line string) (at logTime, rest string) {
	if line == "" || line[0] != '[' && (line[0] < '0' || line[0] > '9') {
		return logTime{}, line
	}
	prefix := timePrefix.FindStringSubmatch(line)
	if prefix == nil {
		return logTime{}, line
	}
	return parseLogTime([]byte(prefix[1] + prefix[len(prefix)-1])), line[len(prefix[0]):]
}

// parseZapColumns parses "[LOGGER] [CALLER] MESSAGE [FIELDS]", with tabs between the columns.
func parseZapColumns(body string) parsedLine {
	var context fields
	if start := strings.LastIndex(body, "\t{"); start >= 0 && parseJSON([]byte(body[start+1:]), &context) {
		body = body[:start]
	}
	for range 2 {
		if column, rest, hasMore := strings.Cut(body, "\t"); hasMore && !strings.Contains(column, " ") {
			body = rest
		}
	}
	return plainMessage(body).withFields(context, "")
}
