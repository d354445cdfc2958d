package decode

import (
	"bytes"
	"maps"
	"strconv"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// isAuditTimestamp reports whether a timestamp is empty, or is in UTC and written as the API server would write it.
func isAuditTimestamp(stamp string) bool {
	const dateBytes = len("2006-01-02")
	return stamp == "" || len(stamp) > dateBytes && stamp[dateBytes] == 'T' && stamp[len(stamp)-1] == 'Z'
}

// formatAuditTimestamp writes a time as the API server does.
func formatAuditTimestamp(micros int64) string {
	return time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000000Z")
}

// decodeReformattedAudit decodes an audit record whose status code or times a log store has reformatted, by first
// restoring the API server's format. It reports false, having done nothing, if that gives no audit record.
func (d *Decoder) decodeReformattedAudit(original fields, line int64) bool {
	record := maps.Clone(original)
	for _, key := range []string{"requestReceivedTimestamp", "stageTimestamp"} {
		if micros := parseLogTime(record[key]).micros; micros != 0 {
			record[key] = encodeJSON(formatAuditTimestamp(micros))
		} else {
			delete(record, key)
		}
	}
	if status := record.child("responseStatus"); status["code"] != nil {
		code, err := strconv.ParseFloat(string(bytes.Trim(status["code"], `" `)), 64)
		if err == nil && code == float64(int32(code)) {
			status["code"] = encodeJSON(int32(code))
			record["responseStatus"] = encodeJSON(status)
		}
	}
	if !d.decodeAudit(encodeJSON(record), line) {
		return false
	}
	d.noteForm(auditsiftv1.Form_FORM_RESPELLED)
	// A reproduce command cannot read a time that has become a number.
	if stamp := original["stageTimestamp"]; stamp != nil && !bytes.Contains(stamp, []byte(":")) {
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
	}
	return true
}
