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
	// significance bounds the share of problems that get a scope when labels have
	// nothing to do with them.
	significance = 0.025
	// A scope has at least fewestAffected of the affected clusters and coverage of
	// them, at contrast times the rate among at least fewestOthers.
	fewestAffected = 3
	coverage       = 0.75
	contrast       = 2
	fewestOthers   = 2
)

func addScopes(problems []Problem, fleet *census) {
	samples := map[int]sample{}
	for i, p := range problems {
		if len(p.Findings) >= fewestAffected {
			samples[i] = fleet.sample(p)
		}
	}
	// Taking samples adds rows, so the terms come after.
	terms := termsOf(fleet.labels)
	for i, s := range samples {
		problems[i].Scope = s.scope(terms)
	}
}

// A description is one label or two, set against a sample.
type description struct {
	labels          []label
	inside, outside *bitset.BitSet
	split
	logP float64
}

// scope is nil unless a description rules out chance.
func (s sample) scope(terms []term) *auditsiftv1.Scope {
	fewest := max(fewestAffected, uint(math.Ceil(coverage*float64(s.affected.Count()))))
	found := s.describe(terms, fewest)
	if len(found) == 0 {
		return nil
	}
	// Bonferroni's correction. A candidate with fewer than fewest rows could not have
	// been chosen wherever the problem fell, so it need not be paid for.
	limit := math.Log(significance / float64(countCandidates(within(terms, s, fewest), fewest)))
	found = slices.DeleteFunc(found, func(d description) bool { return d.logP > limit })
	for _, d := range found {
		if !slices.ContainsFunc(found, func(simpler description) bool { return s.suffices(simpler, d) }) {
			return d.scope(int(s.affected.Count()))
		}
	}
	return nil
}

// describe returns the descriptions that would be scopes if each were the only
// candidate, the least likely by chance first.
func (s sample) describe(terms []term, fewest uint) (found []description) {
	consider := func(inside, outside *bitset.BitSet, labels ...label) {
		d := description{labels: labels, inside: inside, outside: outside, split: s.split(inside, outside)}
		if d.affected < int(fewest) || d.others < fewestOthers || d.affected*d.others < contrast*d.othersAffected*d.clusters {
			return
		}
		if d.logP = d.logChance(); d.logP <= math.Log(significance) {
			found = append(found, d)
		}
	}
	var covering []term
	for _, t := range terms {
		if t.size >= fewest && t.inside.IntersectionCardinality(s.affected) >= fewest {
			covering = append(covering, t)
		}
	}
	covering = within(covering, s, fewest)
	for _, one := range covering {
		consider(one.inside, one.outside, one.label)
	}
	for one, other := range pairs(covering, fewest) {
		consider(one.inside.Intersection(other.inside), one.outside.Union(other.outside), one.label, other.label)
	}
	slices.SortStableFunc(found, func(a, b description) int { return cmp.Or(cmp.Compare(a.logP, b.logP), a.length()-b.length()) })
	return found
}

func (s sample) split(inside, outside *bitset.BitSet) split {
	return split{
		clusters: int(inside.Count()), affected: int(inside.IntersectionCardinality(s.affected)),
		others: int(outside.Count()), othersAffected: int(outside.IntersectionCardinality(s.affected)),
	}
}

func countCandidates(terms []term, fewest uint) int {
	count := len(terms)
	for range pairs(terms, fewest) {
		count++
	}
	return count
}

// suffices reports whether a simpler description takes in a longer one's clusters,
// and those that it adds are not significantly healthier.
func (s sample) suffices(simpler, longer description) bool {
	return simpler.length() < longer.length() && simpler.inside.IsSuperSet(longer.inside) &&
		s.split(longer.inside, simpler.inside.Intersection(longer.outside)).logChance() > math.Log(significance)
}

func (d description) length() (length int) {
	for _, l := range d.labels {
		length += l.length()
	}
	return length
}

func (d description) scope(allAffected int) *auditsiftv1.Scope {
	scope := &auditsiftv1.Scope{
		Labels: map[string]string{}, Clusters: int64(d.clusters), Affected: int64(d.affected),
		OtherClusters: int64(d.others), OtherAffected: int64(d.othersAffected),
	}
	for _, l := range d.labels {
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
		text.Number(scope.Affected), text.Number(scope.Clusters), strings.Join(named, " and "), elsewhere, text.Number(scope.OtherClusters))
	if unknown := allAffected - d.affected - d.othersAffected; unknown > 0 {
		scope.Text += "; and in " + text.Count(unknown, "cluster") + " whose labels do not tell"
	}
	return scope
}
