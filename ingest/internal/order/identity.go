package order

import (
	"cmp"
	"encoding/binary"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// AppendIdentity appends what makes an event itself: copies of one record have
// the same identity whichever file and form they come in. The audit ID is only
// a part of it, because clients can choose that.
func AppendIdentity(to []byte, event *auditsiftv1.Event) []byte {
	to = binary.AppendVarint(to, event.TimeMicros)
	texts := []string{event.Log.GetTest(), event.Log.GetMessage()}
	if r := event.Request; r != nil {
		to = binary.AppendVarint(to, r.LatencyMicros)
		to = binary.AppendVarint(to, int64(r.Stage))
		texts = []string{r.AuditId, r.Username, r.Verb, r.Uri, r.Name}
	}
	for _, text := range texts {
		to = append(binary.AppendUvarint(to, uint64(len(text))), text...)
	}
	return to
}

// compareIdentity orders by time, and is zero only for copies.
func compareIdentity(a, b *auditsiftv1.Event) int {
	if order := cmp.Compare(a.TimeMicros, b.TimeMicros); order != 0 {
		return order
	}
	var bufferA, bufferB [512]byte
	return strings.Compare(string(AppendIdentity(bufferA[:0], a)), string(AppendIdentity(bufferB[:0], b)))
}

// compare puts the same copy first whatever order they were read in: the one
// logged in most detail.
func compare(a, b *auditsiftv1.Event) int {
	if order := compareIdentity(a, b); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(b.Request.GetLevel(), a.Request.GetLevel()),
		cmp.Compare(a.Source, b.Source),
		cmp.Compare(a.Line, b.Line),
	)
}
