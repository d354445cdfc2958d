package tracker

import (
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/problem"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Problem is a problem with its findings and deliveries.
type Problem = problem.Problem

// Problems returns the fleet's problems, in the order of their worst findings.
func (v *View) Problems() []Problem {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.problems != nil {
		return v.problems
	}
	all := make([]*auditsiftv1.Finding, 0, len(v.findings))
	for _, known := range v.findings {
		all = append(all, known.finding)
	}
	v.problems = problem.Group(all, slices.Collect(maps.Values(v.clusters)))
	index := map[string]int{}
	for i, p := range v.problems {
		index[p.Id] = i
	}
	for _, key := range slices.Sorted(maps.Keys(v.deliveries)) {
		fingerprint, _, _ := strings.Cut(key, ".")
		if at, known := index[fingerprint]; known {
			v.problems[at].Deliveries = append(v.problems[at].Deliveries, v.deliveries[key])
		}
	}
	return v.problems
}
