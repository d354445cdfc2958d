package wire_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestFindingIsWrittenAsTheContractHasIt(t *testing.T) {
	f := &auditsiftv1.Finding{
		Revision: 1 << 40, Labels: map[string]string{"b": "2", "a": "1"}, Title: "<\"\n>", Undercounted: true,
		FirstSeen: timestamppb.New(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)),
		Targets:   []*auditsiftv1.Target{{Code: 404, Count: 7}}, Evidence: []*auditsiftv1.Evidence{{AuditId: "x"}},
	}
	written := wire.MarshalJSON(f)
	expect.Equal(t, "JSON", string(written), `{"revision":1099511627776,"labels":{"a":"1","b":"2"},"title":"<\"\n>","count":0,`+
		`"firstSeen":"2026-01-02T03:04:05Z","targets":[{"code":404,"count":7}],"undercounted":true,"evidence":[{"auditID":"x"}],"timeline":[],"explains":[],"explainedBy":[]}`)
	back, err := wire.DecodeJSON[auditsiftv1.Finding](written)
	expect.OK(t, err)
	expect.Equal(t, "read back", back, f)
}
