package spill_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/internal/spill"
)

func TestAnyBudgetSortsStably(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sorter := spill.NewSorter(rapid.IntRange(1, 2000).Draw(t, "budget"))
		defer sorter.Close()
		var want, got [][2]string
		for i, key := range rapid.SliceOf(rapid.StringMatching(`[ab]{0,3}`)).Draw(t, "keys") {
			want = append(want, [2]string{key, fmt.Sprint(i)})
			if err := sorter.Add([]byte(key), []byte(want[i][1])); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		err := sorter.Drain(func(key, value []byte) error {
			got = append(got, [2]string{string(key), string(value)})
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v (%v), want %v", got, err, want)
		}
	})
}
