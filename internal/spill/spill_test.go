package spill_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/internal/spill"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestAnyBudgetSortsStably(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sorter := spill.NewSorter(rapid.SampledFrom([]int{1, 100, 2000, 100_000}).Draw(t, "budget"))
		defer sorter.Close()
		var want, got [][2]string
		// Long values are compressed, and fill several blocks.
		padding := strings.Repeat("v", rapid.SampledFrom([]int{0, 3000}).Draw(t, "padding"))
		keys := rapid.SliceOfN(rapid.StringMatching(`(prefixed)?[ab\x00]{0,3}`), rapid.SampledFrom([]int{0, 100}).Draw(t, "fewest"), -1)
		for i, key := range keys.Draw(t, "keys") {
			want = append(want, [2]string{key, fmt.Sprint(i, padding)})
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

func TestUnwritableTemporaryFolderIsNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	sorter := spill.NewSorter(1 << 20)
	defer sorter.Close()
	expect.OK(t, sorter.Add([]byte("within the budget"), nil))
	err := sorter.Add([]byte("past the budget"), make([]byte, 1<<20))
	expect.Contains(t, err, "the temporary folder "+missing+" cannot be written", "set TMPDIR")
}
