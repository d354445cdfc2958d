package problem

import "math"

// A split is the clusters on the two sides of a description, and how many of each
// are affected.
type split struct {
	clusters, affected, others, othersAffected int
}

// logChance is the one-sided p-value of Fisher's exact test: how likely it is that
// as many affected clusters are inside, if they were drawn blindly. It is a
// logarithm because a large fleet's values are too small for a float64.
func (s split) logChance() float64 {
	drawn := s.affected + s.othersAffected
	observed := logChoose(s.clusters, s.affected) + logChoose(s.others, s.othersAffected) - logChoose(s.clusters+s.others, drawn)
	// Each further table is weighed against the observed one.
	tail, weight := 1.0, 1.0
	for in := s.affected; in < min(s.clusters, drawn); in++ {
		out := drawn - in
		weight *= float64(s.clusters-in) * float64(out) / (float64(in+1) * float64(s.others-out+1))
		tail += weight
	}
	return min(0, observed+math.Log(tail))
}

func logChoose(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n int) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}
