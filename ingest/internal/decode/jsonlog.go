package decode

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var (
	levelKeys  = []string{"level", "severity", "lvl", "log.level", "levelname"}
	headerKeys = append([]string{"v", "caller", "stream", "stacktrace"}, levelKeys...)
)

// structuredLog decodes an entry as klog, zap, logrus and slog write it in JSON. Its
// message can be a whole line of another format.
func structuredLog(d *Decoder, entry object) bool {
	message, messageKey := entry.message()
	firstLine, laterLines, _ := strings.Cut(plainText([]byte(message)), "\n")
	parsed, headed := parseHeader(firstLine)
	if message == "" || entry.at.micros == 0 && entry.firstText(levelKeys...) == "" && !headed {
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

// numberedLevels are those of pino and bunyan.
var numberedLevels = map[string]string{"10": "trace", "20": "debug", "30": "info", "40": "warn", "50": "error", "60": "fatal"}

func (o object) level() auditsiftv1.LogLevel {
	switch name := o.firstText(levelKeys...); {
	case name != "":
		return parseLevel(name)
	case numberedLevels[string(o.fields["level"])] != "":
		return parseLevel(numberedLevels[string(o.fields["level"])])
	case o.fields["v"] != nil:
		return auditsiftv1.LogLevel_LOG_LEVEL_INFO
	case o.fields["ts"] != nil && o.fields["caller"] != nil:
		// klog's JSON gives a verbosity to every entry that is no error.
		return auditsiftv1.LogLevel_LOG_LEVEL_ERROR
	}
	return auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED
}

// withFields adds an entry's other fields to its message.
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
		l.describe(l.text, kept)
	}
	return l
}
