package audit_test

import (
	"math/rand/v2"
	"testing"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestRingHasExactlyTheLatestWhateverTheirTimes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, disorder := range []int64{1, 1000, 1 << 40} {
		ring, times := new(audit.RecentRing), []int64(nil)
		for _, added := range []int{1, 300, audit.RecentCapacity, audit.RecentCapacity + 1, 2*audit.RecentCapacity + 777} {
			for len(times) < added {
				times = append(times, int64(len(times))+random.Int64N(disorder))
				ring.Add(uint64(len(times)-1), times[len(times)-1])
			}
			stored, err := ring.MarshalText()
			loaded := new(audit.RecentRing)
			expect.OK(t, err)
			expect.OK(t, loaded.UnmarshalText(stored))
			oldest := max(0, added-audit.RecentCapacity)
			for _, i := range append(random.Perm(added)[:min(added, 200)], max(0, oldest-1), oldest, added-1) {
				expect.Equal(t, "has", []bool{ring.Has(uint64(i), times[i]), loaded.Has(uint64(i), times[i])}, []bool{i >= oldest, i >= oldest})
			}
			if added == audit.RecentCapacity+1 {
				ring = loaded
			}
		}
	}
}

func TestSetForgetsTheOldest(t *testing.T) {
	var set audit.RecentSet
	add := func(at int64) bool { return set.Add(&auditsiftv1.Event{TimeMicros: at}) }
	for at := range int64(audit.RecentCapacity + 1) {
		add(at)
	}
	expect.Equal(t, "is new", []bool{add(1), add(audit.RecentCapacity), add(0)}, []bool{false, false, true})
}
