package decode

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

var headerKeys = []string{"level", "severity", "v", "caller", "stream", "stacktrace"}

// structuredLog decodes an entry as klog, zap, logrus and slog write it in JSON.
func structuredLog(d *Decoder, entry object) bool {
	message, messageKey := entry.message()
	if message == "" || entry.at.micros == 0 && entry.fields["level"] == nil {
		return false
	}
	message, ownAt, _ := parseHeader(plainText([]byte(message)))
	parts := []string{message}
	for _, key := range slices.Sorted(maps.Keys(entry.fields)) {
		// Nested values are left out: they can be whole objects, Secrets included.
		if value := entry.text(key); value != "" && key != messageKey && !slices.Contains(headerKeys, key) && !slices.Contains(timeKeys, key) {
			parts = append(parts, key+"="+value)
		}
	}
	d.startEntry(strings.Join(parts, " "), entry.line, entry.at.or(ownAt))
	d.finishEntry()
	return true
}

// jsonTime reads RFC 3339, or a count since 1970 in whichever of seconds,
// milliseconds, microseconds and nanoseconds gives a date in this era.
func jsonTime(value []byte) logTime {
	stamp := string(bytes.Trim(value, `"`))
	if micros := parseMicros(stamp); micros != 0 || stamp == "" {
		return logTime{micros, stamp}
	}
	const earliestMicros = 1e14 // 1973
	micros, err := strconv.ParseFloat(stamp, 64)
	if plausible := micros >= earliestMicros/1e6 && micros < earliestMicros*1e6; err != nil || !plausible {
		return logTime{}
	}
	for micros < earliestMicros {
		micros *= 1000
	}
	if micros >= earliestMicros*1000 {
		micros /= 1000
	}
	return logTime{int64(math.Round(micros)), stamp}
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
