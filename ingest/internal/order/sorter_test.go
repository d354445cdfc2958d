package order_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/ingest/internal/order"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestAnyBudgetSortsAndDropsCopies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOf(rapid.Int64Range(0, 99)).Draw(t, "keys")
		sorter := order.NewSorter(rapid.IntRange(1, 10_000).Draw(t, "budget"))
		defer sorter.Close()
		for line, key := range keys {
			event := &auditsiftv1.Event{TimeMicros: key / 10, Line: int64(line), Request: &auditsiftv1.Request{AuditId: string(rune('0' + key%10))}}
			if err := sorter.Add(event); err != nil {
				t.Fatal(err)
			}
		}
		var got []int64
		copies, err := sorter.Drain(func(event *auditsiftv1.Event) error {
			got = append(got, event.TimeMicros*10+int64(event.Request.AuditId[0]-'0'))
			if first := slices.Index(keys, got[len(got)-1]); event.Line != int64(first) {
				t.Errorf("kept line %d, not the first copy on line %d", event.Line, first)
			}
			return nil
		})
		want := slices.Compact(slices.Sorted(slices.Values(keys)))
		if err != nil || !slices.Equal(got, want) || int(copies) != len(keys)-len(want) {
			t.Fatalf("got %v and %d copies (%v), want %v", got, copies, err, want)
		}
	})
}
