package problem

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/auditsift/auditsift/internal/finding"
)

// A term is one label, with the rows that have it and those that have another
// value for its key. A row that lacks the key is in neither.
type term struct {
	label
	inside, outside *bitset.BitSet
	size            uint
}

type label struct {
	key, value string
	// isPatch is set for an exact version, which says more than its minor release.
	isPatch bool
}

func (l label) isVersion() bool { return slices.Contains(finding.VersionLabels, l.key) }

// termsOf returns the labels that enough rows share to be a scope. Of two that
// mean the same clusters, the one to be named comes first.
func termsOf(rows []map[string]string) (terms []term) {
	holders, known := map[label][]uint{}, map[string]*bitset.BitSet{}
	minors := map[string]string{}
	for i, labels := range rows {
		for key, value := range labels {
			if value == "" {
				continue
			}
			own, row := label{key: key, value: value}, uint(i)
			if own.isVersion() {
				if _, parsed := minors[value]; !parsed {
					minors[value] = finding.ParseVersion(value).Minor()
				}
				if minor := (label{key: key, value: minors[value]}); minor.value != "" && minor != own {
					holders[minor], own.isPatch = append(holders[minor], row), true
				}
			}
			holders[own] = append(holders[own], row)
			mark(known, key, row)
		}
	}
	for shared, members := range holders {
		if len(members) >= fewestAffected {
			inside := bitset.New(uint(len(rows)))
			for _, row := range members {
				inside.Set(row)
			}
			terms = append(terms, term{shared, inside, known[shared.key].Difference(inside), uint(len(members))})
		}
	}
	slices.SortFunc(terms, func(a, b term) int {
		return cmp.Or(a.length()-b.length(), familiarity(b.key)-familiarity(a.key), cmp.Compare(a.key, b.key), cmp.Compare(a.value, b.value))
	})
	return terms
}

// length is how much a label adds to a description: an exact version is longer
// than any other label, and shorter than two.
func (l label) length() int {
	if l.isPatch {
		return 3
	}
	return 2
}

// familiarity puts the keys first that people know a fleet by.
func familiarity(key string) int {
	return slices.Index([]string{"kubernetes", "distribution", "version", "platform"}, key)
}

// within narrows terms to a sample. It keeps those that have at least fewest of
// its rows, leave some out, and divide it in a way of their own.
func within(terms []term, s sample, fewest uint) (narrowed []term) {
	byFirstRow := map[uint][]term{}
	for _, whole := range terms {
		if whole.size < fewest || s.versionsMoved && whole.isVersion() {
			continue
		}
		size := whole.inside.IntersectionCardinality(s.rows)
		if size < fewest || whole.outside.IntersectionCardinality(s.rows) == 0 {
			continue
		}
		next := term{whole.label, whole.inside.Intersection(s.rows), whole.outside.Intersection(s.rows), size}
		if first, _ := next.inside.NextSet(0); !slices.ContainsFunc(byFirstRow[first], next.dividesAs) {
			narrowed, byFirstRow[first] = append(narrowed, next), append(byFirstRow[first], next)
		}
	}
	return narrowed
}

func (t term) dividesAs(other term) bool {
	return t.size == other.size && t.inside.IsSuperSet(other.inside) && t.outside.SymmetricDifferenceCardinality(other.outside) == 0
}

// pairs yields each two terms that together have at least fewest rows, and fewer
// than either alone. The terms must be in the order of [termsOf].
func pairs(terms []term, fewest uint) iter.Seq2[*term, *term] {
	return func(yield func(one, other *term) bool) {
		keyStart := 0
		for i := range terms {
			one := &terms[i]
			if one.key != terms[keyStart].key {
				keyStart = i
			}
			for j := range keyStart {
				other := &terms[j]
				if both := one.inside.IntersectionCardinality(other.inside); both >= fewest && both < min(one.size, other.size) && !yield(one, other) {
					return
				}
			}
		}
	}
}
