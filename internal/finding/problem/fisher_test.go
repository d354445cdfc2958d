package problem

import (
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func TestChanceIsThatOfCountingEveryDraw(t *testing.T) {
	choose := func(n, k int) *big.Int { return new(big.Int).Binomial(int64(n), int64(k)) }
	rapid.Check(t, func(t *rapid.T) {
		s := contingency{clusters: rapid.IntRange(0, 200).Draw(t, "clusters"), others: rapid.IntRange(0, 200).Draw(t, "others")}
		s.affected, s.othersAffected = rapid.IntRange(0, s.clusters).Draw(t, "affected"), rapid.IntRange(0, s.others).Draw(t, "others affected")
		drawn, ways := s.affected+s.othersAffected, new(big.Int)
		for in := s.affected; in <= min(s.clusters, drawn); in++ {
			ways.Add(ways, new(big.Int).Mul(choose(s.clusters, in), choose(s.others, drawn-in)))
		}
		want, _ := new(big.Rat).SetFrac(ways, choose(s.clusters+s.others, drawn)).Float64()
		if got := s.logPValue(); math.Abs(got-math.Log(want)) > 1e-9 {
			t.Errorf("got %g, want %g", math.Exp(got), want)
		}
	})
}
