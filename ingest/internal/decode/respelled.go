package decode

import (
	"bytes"
	"maps"
	"strconv"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// isAuditStamp reports whether a time is in UTC, and written as the API server would.
func isAuditStamp(stamp string) bool {
	const dateBytes = len("2006-01-02")
	return stamp == "" || len(stamp) > dateBytes && stamp[dateBytes] == 'T' && stamp[len(stamp)-1] == 'Z'
}

// respelledAudit decodes an audit record whose status code or times have been through a
// log store, by spelling them as the API server did. It reports false, having done
// nothing, if that gives no audit record.
func (d *Decoder) respelledAudit(original fields, line int64) bool {
	record := maps.Clone(original)
	for _, key := range []string{"requestReceivedTimestamp", "stageTimestamp"} {
		if micros := jsonTime(record[key]).micros; micros != 0 {
			record[key] = encode(auditStamp(micros))
		} else {
			delete(record, key)
		}
	}
	if status := record.child("responseStatus"); status["code"] != nil {
		code, err := strconv.ParseFloat(string(bytes.Trim(status["code"], `" `)), 64)
		if err == nil && code == float64(int32(code)) {
			status["code"] = encode(int32(code))
			record["responseStatus"] = encode(status)
		}
	}
	if !d.audit(encode(record), line) {
		return false
	}
	d.noteForm(auditsiftv1.Form_FORM_RESPELLED)
	if stamp := original["stageTimestamp"]; stamp != nil && !bytes.Contains(stamp, []byte(":")) {
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
	}
	return true
}
