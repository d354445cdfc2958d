package decode

import (
	"regexp"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// parsedLine is a log line with its header taken off.
type parsedLine struct {
	message string
	// text is the message without a structured entry's fields, of which cause is the
	// error and subject is the object that it is about.
	text, cause, subject string
	level                auditsiftv1.LogLevel
	at                   logTime
}

func plainMessage(message string) parsedLine { return parsedLine{message: message, text: message} }

// A textForm recognises one style of log line.
type textForm func(line string) (parsedLine, bool)

var textForms = []textForm{klogLine, logfmtLine, monitorLine, prefixedLine}

// parseHeader returns a line that is in no known style as it is.
func parseHeader(line string) (parsedLine, bool) {
	for _, form := range textForms {
		if parsed, ok := form(line); ok {
			return parsed, true
		}
	}
	return plainMessage(line), false
}

// parseLevel knows the names of levels, their abbreviations and their initials.
func parseLevel(name string) auditsiftv1.LogLevel {
	switch strings.ToLower(name) {
	case "d", "t", "dbg", "trc", "dbug", "debu", "debug", "trac", "trace":
		return auditsiftv1.LogLevel_LOG_LEVEL_DEBUG
	case "i", "n", "inf", "info", "information", "notice":
		return auditsiftv1.LogLevel_LOG_LEVEL_INFO
	case "w", "wrn", "warn", "warning":
		return auditsiftv1.LogLevel_LOG_LEVEL_WARNING
	case "e", "c", "err", "eror", "erro", "error", "dpanic", "crit", "critical":
		return auditsiftv1.LogLevel_LOG_LEVEL_ERROR
	case "f", "ftl", "fata", "fatal", "pani", "panic", "emerg":
		return auditsiftv1.LogLevel_LOG_LEVEL_FATAL
	}
	// This is how zap writes a verbosity of more than one.
	if strings.HasPrefix(strings.ToLower(name), "level(-") {
		return auditsiftv1.LogLevel_LOG_LEVEL_DEBUG
	}
	return auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED
}

// levelWord is a level in capitals or in brackets, among the other parts of a header that no form knows.
var levelWord = regexp.MustCompile(`(?:^|[\s\[|:])(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL|TRC|DBG|INF|WRN|ERR|FTL)[\s\]|:]|` +
	`\[(trace|debug|info|warn|warning|error|critical)\]|^(dbug|info|warn): `)

// levelIn reads the level of a line from Java, Python, .NET, Envoy and the like.
func levelIn(text string) auditsiftv1.LogLevel {
	const longestHeader = 80
	if strings.HasPrefix(text, tracebackOpening) {
		return auditsiftv1.LogLevel_LOG_LEVEL_ERROR
	}
	if word := levelWord.FindStringSubmatch(text[:min(len(text), longestHeader)]); word != nil {
		return parseLevel(strings.Join(word[1:], ""))
	}
	return auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED
}

var klogHeader = regexp.MustCompile(`^([IWEF])(\d{4} \d\d:\d\d:\d\d\.\d{6}) +\d+ [^ \]]+:\d+\] ?`)

// klogLine allows any prefix, such as a node's name.
func klogLine(line string) (parsedLine, bool) {
	const longestPrefix = 300
	for start := range min(len(line), longestPrefix) {
		if start > 0 && line[start-1] != ' ' || strings.IndexByte("IWEF", line[start]) < 0 {
			continue
		}
		if header := klogHeader.FindStringSubmatch(line[start:min(len(line), start+longestPrefix)]); header != nil {
			parsed := klogBody(line[start+len(header[0]):])
			parsed.level, parsed.at = parseLevel(header[1]), yearless("0102 15:04:05.000000", header[2])
			return parsed, true
		}
	}
	return parsedLine{}, false
}

// klogBody reads free text, a quoted message with fields, or klogr's `NAME "msg"="…"` with fields.
func klogBody(body string) parsedLine {
	parsed := plainMessage(body)
	if start := strings.Index(body, `"msg"="`); start >= 0 && strings.Count(body[:start], " ") <= 2 {
		pairs := parsePairs(body[start:])
		parsed.describe(pairs.get("msg"), pairs)
	} else if text, rest, isQuoted := cutQuoted(body); isQuoted {
		parsed.message = text + rest
		// A sentence can start with a quoted name too.
		if pairs := parsePairs(rest); len(pairs) > 0 || rest == "" {
			parsed.describe(text, pairs)
		}
	}
	return parsed
}

var logfmtOpening = regexp.MustCompile(`^(?:time|ts|t|level|lvl|msg)=`)

// logfmtLine reads logrus, slog and go-kit. In a CI job's output the OpenShift
// installer leaves the time out, and does not quote the message.
func logfmtLine(line string) (parsedLine, bool) {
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
		parsed.describe(text, pairs)
	} else if hasMessage {
		parsed = plainMessage(body)
	} else {
		parsed.describe("", pairs)
	}
	parsed.level, parsed.at = parseLevel(level), jsonTime([]byte(pairs.get("time", "ts", "t")))
	return parsed, true
}

var monitorHeader = regexp.MustCompile(`^([A-Z][a-z]{2} \d\d \d\d:\d\d:\d\d\.\d{3}) (?:- \S+ +)?[IWE] `)

// monitorLine reads the cluster monitor of openshift-tests. Its levels rate the
// cluster, and are not those of a component's own log.
func monitorLine(line string) (parsedLine, bool) {
	header := monitorHeader.FindStringSubmatch(line)
	if header == nil {
		return parsedLine{}, false
	}
	parsed := plainMessage(line[len(header[0]):])
	parsed.at = yearless("Jan 02 15:04:05.000", header[1])
	return parsed, true
}

var (
	// timePrefix is a date and time, or zap's seconds since 1970.
	timePrefix = regexp.MustCompile(`^\[?(` + dateAndTime + `)(?: UTC)?\]?(?:\s+|$)|^(\d{10}(?:\.\d+)?|\d\.\d+e\+09)\t`)
	// levelPrefix is a level as a word, in brackets, as logrus writes it for a terminal, or as capnslog's letter.
	levelPrefix = regexp.MustCompile(`^(?:(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|DPANIC|PANIC|FATAL|L(?:EVEL|evel)\(-\d+\)):?\s+|` +
		`(debug|info|warn|error|dpanic|fatal)\t|\[((?i:debug|info|notice|warn|warning|error|crit|emerg|fatal))\]:?\s+|` +
		`(TRAC|DEBU|INFO|WARN|ERRO|FATA|PANI)\[[^\]]*\] |([TDINWEC]) \| )`)
)

// prefixedLine reads a time, a level or both, in either order: zap's console form,
// capnslog, Go's and Python's own loggers, and the installer on a terminal.
func prefixedLine(line string) (parsedLine, bool) {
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
		parsed = zapColumns(body)
	}
	parsed.level, parsed.at = parseLevel(strings.Join(level[1:], "")), at
	return parsed, true
}

func cutTime(line string) (at logTime, rest string) {
	if line == "" || line[0] != '[' && (line[0] < '0' || line[0] > '9') {
		return logTime{}, line
	}
	prefix := timePrefix.FindStringSubmatch(line)
	if prefix == nil {
		return logTime{}, line
	}
	return jsonTime([]byte(prefix[1] + prefix[len(prefix)-1])), line[len(prefix[0]):]
}

// zapColumns reads "[LOGGER] [CALLER] MESSAGE [FIELDS]", with tabs between.
func zapColumns(body string) parsedLine {
	var context fields
	if start := strings.LastIndex(body, "\t{"); start >= 0 && parse([]byte(body[start+1:]), &context) {
		body = body[:start]
	}
	for range 2 {
		if column, rest, hasMore := strings.Cut(body, "\t"); hasMore && !strings.Contains(column, " ") {
			body = rest
		}
	}
	return plainMessage(body).withFields(context, "")
}
