package decode

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"
)

var (
	messageKeys = []string{"msg", "message", "log"}
	timeKeys    = []string{"ts", "time", "timestamp", "@timestamp", "lastTimestamp", "eventTime"}
	headerKeys  = []string{"level", "severity", "v", "caller", "stream", "stacktrace"}
)

// jsonLog decodes a structured log entry, as klog, zap, logrus and slog write them.
func (d *Decoder) jsonLog(object []byte, line int64, runtimeAt logTime) {
	var fields map[string]json.RawMessage
	if !parse(object, &fields) || mentionsAudit(object) {
		d.skip(Malformed, line)
		return
	}
	var message string
	for _, key := range messageKeys {
		if message == "" && parse(fields[key], &message) {
			delete(fields, key)
		}
	}
	var at logTime
	for _, key := range timeKeys {
		at = at.or(jsonTime(fields[key]))
		delete(fields, key)
	}
	if at = runtimeAt.or(at); message == "" || at.micros == 0 && fields["level"] == nil {
		d.skip(Unrecognized, line)
		return
	}
	parts := []string{strings.TrimRight(message, "\r\n")}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		// Nested values are left out: they can be whole objects, Secrets included.
		var value string
		if !slices.Contains(headerKeys, key) && parse(fields[key], &value) {
			parts = append(parts, key+"="+value)
		}
	}
	d.entry = d.logEvent(strings.Join(parts, " "), line, at)
	d.finishEntry()
}

// jsonTime reads RFC 3339, or a count since 1970 in whichever of seconds,
// milliseconds, microseconds and nanoseconds gives a date in this era.
func jsonTime(value []byte) logTime {
	var stamp string
	if parse(value, &stamp) {
		return logTime{parseMicros(stamp), stamp}
	}
	const earliestMicros = 1e14 // 1973
	micros, err := strconv.ParseFloat(string(value), 64)
	if err != nil || micros < earliestMicros/1e6 || micros >= earliestMicros*1e6 {
		return logTime{}
	}
	for micros < earliestMicros {
		micros *= 1000
	}
	if micros >= earliestMicros*1000 {
		micros /= 1000
	}
	return logTime{int64(math.Round(micros)), string(value)}
}

// unquoteFirst takes the quotes off a message that starts with a Go string
// literal, and keeps the key=value pairs after it.
func unquoteFirst(text string) string {
	if !strings.HasPrefix(text, `"`) {
		return text
	}
	literal, err := strconv.QuotedPrefix(text)
	if err != nil {
		return text
	}
	message, _ := strconv.Unquote(literal) // QuotedPrefix has checked it.
	return message + text[len(literal):]
}
