package decode

import (
	"strings"
	"unicode/utf8"

	"github.com/auditsift/auditsift/internal/text"
)

// These limits bound what a decoder reads.
const (
	// MaxRecordBytes bounds one line or one JSON record. A list of records is read an item at a time,
	// so the list can be any size.
	MaxRecordBytes = 64 << 20
	// LargeBytes is how much of one record a decoder can buffer before it calls Options.BeforeLarge.
	LargeBytes = 4 << 20
	// MaxJSONDepth bounds the nesting of a record. It is the API server's own limit.
	MaxJSONDepth = 10_000
	// MaxEnvelopes bounds the number of envelopes around a record, and also the number of lists.
	MaxEnvelopes = 16
)

// These limits bound what an event keeps. They are above what Kubernetes accepts or writes, and
// keep any one event well inside a batch.
const (
	// MaxSourceBytes bounds an event's source.
	MaxSourceBytes  = 512
	maxNameBytes    = 512
	maxPathBytes    = 2 << 10
	maxMessageBytes = 16 << 10
	maxBodyBytes    = 128 << 10
	maxListItems    = 32
)

// noteBuffered calls Options.BeforeLarge if so many bytes of one record are over LargeBytes.
func (d *Decoder) noteBuffered(bytes int) {
	if bytes > LargeBytes && d.options.BeforeLarge != nil {
		d.options.BeforeLarge()
	}
}

// SourceName returns a stream's name as its events carry it. A long name loses its start,
// because the end of a path says most.
func SourceName(source string) string {
	source = strings.ToValidUTF8(source, "\uFFFD")
	if len(source) <= MaxSourceBytes {
		return source
	}
	return "…" + strings.ToValidUTF8(source[len(source)-MaxSourceBytes+len("…"):], "")
}

// validText returns value as the valid UTF-8 that protobuf demands, cut to limit bytes. It copies
// nothing if value is already fit, so the result can point into the read buffer.
func validText(value string, limit int) string {
	if len(value) <= limit && utf8.ValidString(value) {
		return value
	}
	return text.Clip(strings.ToValidUTF8(value, "\uFFFD"), limit)
}

// validName is [validText] with the limit for a name.
func validName(text string) string { return validText(text, maxNameBytes) }

// copyText is [validText] for a text that must outlive the read buffer.
func copyText(text string, limit int) string { return strings.Clone(validText(text, limit)) }

// maxInterned bounds a decoder's table of interned names, which is emptied when it is full.
const maxInterned = 1 << 15

// intern is [copyText] for names that repeat, which then share one copy.
func (d *Decoder) intern(text string) string {
	if text == "" {
		return ""
	}
	if shared, ok := d.interned[text]; ok {
		return shared
	}
	if len(d.interned) >= maxInterned {
		clear(d.interned)
	}
	shared := copyText(text, maxNameBytes)
	d.interned[shared] = shared
	return shared
}

// capped returns the start of a list, up to maxListItems.
func capped[T any](list []T) []T { return list[:min(len(list), maxListItems)] }
