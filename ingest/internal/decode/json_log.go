package decode

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// levelKeys are the keys under which loggers put an entry's level.
var levelKeys = []string{"level", "severity", "lvl", "log.level", "levelname"}

// headerKeys are the fields that are not appended to an entry's message.
var headerKeys = append([]string{"v", "caller", "stream", "stacktrace"}, levelKeys...)

// decodeStructuredLog decodes an entry as klog, zap, logrus and slog write it in JSON. The entry's
// message can itself be a line with a text header.
func decodeStructuredLog(d *Decoder, entry jsonObject) bool {
	message, messageKey := entry.message()
	firstLine, laterLines, _ := strings.Cut(plainText([]byte(message)), "\n")
	parsed, hasHeader := parseHeader(firstLine)
	isLogEntry := hasHeader || entry.at.micros != 0 || entry.firstText(levelKeys...) != ""
	if message == "" || !isLogEntry {
		return false
	}
	if laterLines != "" {
		parsed.message += "\n" + laterLines
	}
	parsed = parsed.withFields(entry.fields, messageKey)
	parsed.level = cmp.Or(parsed.level, entry.level())
	d.startEntry(parsed, entry.line, entry.at)
	for line := range strings.Lines(entry.text("stacktrace")) {
		d.openEntry().addTraceLine(strings.TrimSuffix(line, "\n"))
	}
	return true
}

// numberedLevels are the levels of pino and bunyan.
var numberedLevels = map[string]string{"10": "trace", "20": "debug", "30": "info", "40": "warn", "50": "error", "60": "fatal"}

// level returns the level of a structured entry, which can be unspecified.
func (o jsonObject) level() auditsiftv1.LogLevel {
	switch name := o.firstText(levelKeys...); {
	case name != "":
		return parseLevel(name)
	case numberedLevels[string(o.fields["level"])] != "":
		return parseLevel(numberedLevels[string(o.fields["level"])])
	case o.fields["v"] != nil:
		return auditsiftv1.LogLevel_LOG_LEVEL_INFO
	case o.fields["ts"] != nil && o.fields["caller"] != nil:
		// klog's JSON gives a verbosity to every entry except an error.
		return auditsiftv1.LogLevel_LOG_LEVEL_ERROR
	}
	return auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED
}

// withFields returns the line with an entry's other string fields appended to its message, as key=value.
func (l parsedLine) withFields(context fields, messageKey string) parsedLine {
	var kept pairs
	parts := []string{l.message}
	for _, key := range slices.Sorted(maps.Keys(context)) {
		// Nested values are left out: they can be whole objects, Secrets included.
		value := context.text(key)
		if value == "" || key == messageKey || slices.Contains(headerKeys, key) || slices.Contains(timeKeys, key) {
			continue
		}
		kept = append(kept, pair{key, value})
		parts = append(parts, key+"="+value)
	}
	l.message = strings.Join(parts, " ")
	if l.cause == "" && l.subject == "" {
		l.setStructured(l.text, kept)
	}
	return l
}
