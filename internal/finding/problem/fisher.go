package problem

import "math"

// A contingency is the two-by-two table of Fisher's test: how many clusters have some
// labels, how many others do not, and how many of each are affected by a problem.
type contingency struct {
	clusters, affected, others, othersAffected int
}

// logPValue returns the one-sided p-value of Fisher's exact test: how likely it is that at
// least this many affected clusters would have the labels by chance. It is a logarithm
// because a large fleet's values are too small for a float64.
func (c contingency) logPValue() float64 {
	drawn := c.affected + c.othersAffected
	observed := logChoose(c.clusters, c.affected) + logChoose(c.others, c.othersAffected) - logChoose(c.clusters+c.others, drawn)
	// The weight of each more extreme table is its probability relative to the observed table.
	tail, weight := 1.0, 1.0
	for in := c.affected; in < min(c.clusters, drawn); in++ {
		out := drawn - in
		weight *= float64(c.clusters-in) * float64(out) / (float64(in+1) * float64(c.others-out+1))
		tail += weight
	}
	return min(0, observed+math.Log(tail))
}

func logChoose(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n int) float64 {
	value, _ := math.Lgamma(float64(n + 1))
	return value
}
