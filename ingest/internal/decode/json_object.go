package decode

import (
	"slices"

	"github.com/segmentio/encoding/json"
)

// parseJSON decodes content, and reports whether it is exactly one JSON value that fits into.
// The decoded strings can point into content.
func parseJSON[T any](content []byte, into *T) bool {
	rest, err := json.Parse(content, into, json.ZeroCopy|json.DontMatchCaseInsensitiveStructFields)
	return err == nil && len(rest) == 0
}

// fields are the fields of a JSON object, with their values still encoded. They point into the read buffer.
type fields map[string]json.RawMessage

// text returns a field's string, or "" if the field is missing or is not a string.
func (f fields) text(key string) (value string) {
	if raw := f[key]; len(raw) == 0 || raw[0] != '"' || !parseJSON(raw, &value) {
		return ""
	}
	return value
}

// firstText returns the first string that is not empty among the fields with the given keys.
func (f fields) firstText(keys ...string) string {
	for _, key := range keys {
		if value := f.text(key); value != "" {
			return value
		}
	}
	return ""
}

// child returns a field's object, or nil if the field is missing or is not an object.
func (f fields) child(key string) (child fields) {
	if raw := f[key]; len(raw) == 0 || raw[0] != '{' || !parseJSON(raw, &child) {
		return nil
	}
	return child
}

// hasAny reports whether at least one of the keys is present.
func (f fields) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return f[key] != nil })
}

// jsonObject is a JSON object that is not an audit record, as a [jsonFormat] receives it.
type jsonObject struct {
	fields
	raw  []byte
	line int64
	// at is the time that the object, or the line around it, gives.
	at logTime
}

// messageKeys are the keys under which loggers and shippers put a message, in order of preference.
var messageKeys = []string{"msg", "message", "log", "MESSAGE", "@message", "textPayload"}

// timeKeys are the keys under which loggers and shippers put a time, in order of preference.
var timeKeys = []string{
	"ts", "time", "timestamp", "@timestamp", "lastTimestamp", "eventTime",
	"timeUnixNano", "observedTimeUnixNano", "__REALTIME_TIMESTAMP", "date",
}

// message returns the object's message and the key that holds it, or empty strings if there is none.
func (o jsonObject) message() (message, key string) {
	for _, key := range messageKeys {
		if message := o.text(key); message != "" {
			return message, key
		}
	}
	// The journal writes a line that has a control character as an array of its bytes.
	var content []byte
	if raw := o.fields["MESSAGE"]; raw == nil || !parseJSON(raw, &content) {
		return "", ""
	}
	return string(content), "MESSAGE"
}

// ownTime returns the first valid time under one of timeKeys, or the zero logTime.
func (o jsonObject) ownTime() logTime {
	for _, key := range timeKeys {
		if at := parseLogTime(o.fields[key]); at.micros != 0 {
			return at
		}
	}
	return logTime{}
}
