// Package query filters, counts and ranks audit records, with the flags and
// outputs of `oc dev_tool audit`.
package query

import (
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/audit/cel"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// record is one audit record.
type record struct{ cel.Record }

func newRecord(event *auditsiftv1.Event, whole []byte) record {
	return record{cel.NewRecord(event, whole)}
}

func (r record) stage() string { return audit.StageName(r.Stage) }

// parameter returns a query parameter still escaped. It splits by hand because
// net/url refuses a query with a semicolon, which selectors can have.
func (r record) parameter(name string) string {
	_, query, _ := strings.Cut(r.Uri, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}
