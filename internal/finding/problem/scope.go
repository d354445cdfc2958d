package problem

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	// significance bounds the share of problems that get a scope although labels have
	// nothing to do with them.
	significance = 0.025
	// minAffected is the fewest affected clusters that a scope can have.
	minAffected = 3
	// minCoverage is the least share of a problem's clusters that must be inside its scope.
	minCoverage = 0.75
	// minRateRatio is how many times as common the problem must be inside the scope as outside.
	minRateRatio = 2
	// minOthers is the fewest clusters that must be outside the scope, to compare with.
	minOthers = 2
)

// addScopes gives a scope to each problem that is confined to the clusters with some labels.
func addScopes(problems []Problem, fleet *fleetIndex) {
	samples := map[int]sample{}
	for i, p := range problems {
		if len(p.Findings) >= minAffected {
			samples[i] = fleet.sample(p)
		}
	}
	// Taking a sample can add rows to the index, so the terms are made afterwards.
	terms := termsOf(fleet.labels)
	for i, s := range samples {
		problems[i].Scope = s.findScope(terms)
	}
}

// A candidate is one label or two that may be a problem's scope, with the rows of the
// sample that have the labels (inside) and that are known not to (outside).
type candidate struct {
	labels          []label
	inside, outside *bitset.BitSet
	contingency
	logP float64
}

// findScope returns the best candidate that chance cannot explain, or nil if there is none.
func (s sample) findScope(terms []term) *auditsiftv1.Scope {
	minRows := max(minAffected, uint(math.Ceil(minCoverage*float64(s.affected.Count()))))
	found := s.candidates(terms, minRows)
	if len(found) == 0 {
		return nil
	}
	// Bonferroni's correction. A candidate with fewer than minRows rows could not have
	// been chosen whichever clusters were affected, so it does not count as a comparison.
	comparisons := countCandidates(narrowToSample(terms, s, minRows), minRows)
	limit := math.Log(significance / float64(comparisons))
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.logP > limit })
	for _, c := range found {
		if !slices.ContainsFunc(found, func(simpler candidate) bool { return s.suffices(simpler, c) }) {
			return c.scope(int(s.affected.Count()))
		}
	}
	return nil
}

// candidates returns the candidates that would be scopes before the correction for
// multiple comparisons, with the smallest p-value first.
func (s sample) candidates(terms []term, minRows uint) (found []candidate) {
	consider := func(inside, outside *bitset.BitSet, labels ...label) {
		c := candidate{labels: labels, inside: inside, outside: outside, contingency: s.tabulate(inside, outside)}
		standsOut := c.affected*c.others >= minRateRatio*c.othersAffected*c.clusters
		if c.affected < int(minRows) || c.others < minOthers || !standsOut {
			return
		}
		c.logP = c.logPValue()
		if c.logP <= math.Log(significance) {
			found = append(found, c)
		}
	}
	var covering []term
	for _, t := range terms {
		if t.size >= minRows && t.inside.IntersectionCardinality(s.affected) >= minRows {
			covering = append(covering, t)
		}
	}
	covering = narrowToSample(covering, s, minRows)
	for _, one := range covering {
		consider(one.inside, one.outside, one.label)
	}
	for one, other := range pairs(covering, minRows) {
		consider(one.inside.Intersection(other.inside), one.outside.Union(other.outside), one.label, other.label)
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.logP, b.logP), a.length()-b.length()) })
	return found
}

func (s sample) tabulate(inside, outside *bitset.BitSet) contingency {
	return contingency{
		clusters: int(inside.Count()), affected: int(inside.IntersectionCardinality(s.affected)),
		others: int(outside.Count()), othersAffected: int(outside.IntersectionCardinality(s.affected)),
	}
}

func countCandidates(terms []term, minRows uint) int {
	count := len(terms)
	for range pairs(terms, minRows) {
		count++
	}
	return count
}

// suffices reports whether a simpler candidate can stand in for a longer one: it includes
// all of the longer one's clusters, and the clusters that it adds are not significantly healthier.
func (s sample) suffices(simpler, longer candidate) bool {
	if simpler.length() >= longer.length() || !simpler.inside.IsSuperSet(longer.inside) {
		return false
	}
	added := simpler.inside.Intersection(longer.outside)
	return s.tabulate(longer.inside, added).logPValue() > math.Log(significance)
}

func (c candidate) length() (length int) {
	for _, l := range c.labels {
		length += l.length()
	}
	return length
}

func (c candidate) scope(allAffected int) *auditsiftv1.Scope {
	scope := &auditsiftv1.Scope{
		Labels: map[string]string{}, Clusters: int64(c.clusters), Affected: int64(c.affected),
		OtherClusters: int64(c.others), OtherAffected: int64(c.othersAffected),
	}
	for _, l := range c.labels {
		scope.Labels[l.key] = l.value
	}
	var named []string
	for _, key := range slices.Sorted(maps.Keys(scope.Labels)) {
		named = append(named, key+"="+scope.Labels[key])
	}
	elsewhere := "none"
	if scope.OtherAffected > 0 {
		elsewhere = text.Number(scope.OtherAffected)
	}
	scope.Text = fmt.Sprintf("in %s of %s clusters with %s; in %s of the other %s",
		text.Number(scope.Affected), text.Number(scope.Clusters), strings.Join(named, " and "),
		elsewhere, text.Number(scope.OtherClusters))
	if unknown := allAffected - c.affected - c.othersAffected; unknown > 0 {
		scope.Text += "; and in " + text.Count(unknown, "cluster") + " whose labels do not tell"
	}
	return scope
}
