package query

import (
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/audit/cel"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// record is one audit record: its decoded event and, if the query needs it, its JSON.
type record struct{ cel.Record }

func newRecord(event *auditsiftv1.Event, whole []byte) record {
	return record{cel.NewRecord(event, whole)}
}

func (r record) stage() string { return audit.StageName(r.Stage) }

// parameter returns the value of a parameter in the request's URI, still escaped. It splits the
// query string by hand because net/url refuses a semicolon, which selectors can have.
func (r record) parameter(name string) string {
	_, query, _ := strings.Cut(r.Uri, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}
