package query_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/query"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// The command's own behaviour is tested by cmd/auditsift/testdata/query.txtar.
func TestTopIsExactWithMoreGroupsThanMemoryHolds(t *testing.T) {
	var out strings.Builder
	q, err := query.New(query.Options{Output: "top=2", By: "verb"}, &out)
	expect.OK(t, err)
	for i := range 120_000 {
		uri := fmt.Sprint("/once/", i)
		if i%30_000 == 0 {
			uri = "/rare"
		}
		expect.OK(t, q.AddSummary(q.Summarize(nil, &auditsiftv1.Event{TimeMicros: 1e15, Request: &auditsiftv1.Request{Verb: "get", Uri: uri, Username: "u", Code: 200}})))
	}
	_, err = q.Finish()
	expect.OK(t, err)
	expect.Contains(t, out.String(), "(of 120000 total hits):\n4x [          0s] [200-4] /rare [u]\n1x [          0s] [200-1] /once/1 [u]\n")
}
