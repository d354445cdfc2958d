package problem

import (
	"cmp"
	"iter"
	"slices"

	"github.com/bits-and-blooms/bitset"

	"github.com/auditsift/auditsift/internal/finding"
)

// A term is one label, with the rows that have it (inside) and the rows that have another
// value for its key (outside). A row that lacks the key is in neither set.
type term struct {
	label
	inside, outside *bitset.BitSet
	// size is the number of rows inside.
	size uint
}

type label struct {
	key, value string
	// isPatch is set for an exact version, which says more than its minor release.
	isPatch bool
}

func (l label) isVersion() bool { return slices.Contains(finding.VersionLabels, l.key) }

// termsOf returns the labels that enough rows share to be a scope. Where two labels select
// the same clusters, the label that a report should name comes first.
func termsOf(rows []map[string]string) (terms []term) {
	rowsWithLabel, rowsWithKey := indexLabels(rows)
	for shared, members := range rowsWithLabel {
		if len(members) < minAffected {
			continue
		}
		inside := bitset.New(uint(len(rows)))
		for _, row := range members {
			inside.Set(row)
		}
		outside := rowsWithKey[shared.key].Difference(inside)
		terms = append(terms, term{label: shared, inside: inside, outside: outside, size: uint(len(members))})
	}
	slices.SortFunc(terms, func(a, b term) int {
		return cmp.Or(a.length()-b.length(), familiarity(b.key)-familiarity(a.key), cmp.Compare(a.key, b.key), cmp.Compare(a.value, b.value))
	})
	return terms
}

// indexLabels returns the rows that have each label, and the rows that have each key.
// A row with a version such as 4.13.8 also counts as having the label 4.13.
func indexLabels(rows []map[string]string) (rowsWithLabel map[label][]uint, rowsWithKey map[string]*bitset.BitSet) {
	rowsWithLabel = map[label][]uint{}
	rowsWithKey = map[string]*bitset.BitSet{}
	minorOf := map[string]string{}
	for i, labels := range rows {
		row := uint(i)
		for key, value := range labels {
			if value == "" {
				continue
			}
			exact := label{key: key, value: value}
			if exact.isVersion() {
				if _, parsed := minorOf[value]; !parsed {
					minorOf[value] = finding.ParseVersion(value).Minor()
				}
				minor := label{key: key, value: minorOf[value]}
				if minor.value != "" && minor != exact {
					rowsWithLabel[minor] = append(rowsWithLabel[minor], row)
					exact.isPatch = true
				}
			}
			rowsWithLabel[exact] = append(rowsWithLabel[exact], row)
			addToSet(rowsWithKey, key, row)
		}
	}
	return rowsWithLabel, rowsWithKey
}

// length is how much a label adds to the length of a candidate: an exact version is longer
// than any other label, and shorter than two.
func (l label) length() int {
	if l.isPatch {
		return 3
	}
	return 2
}

// familiarity is higher for the keys that people usually describe a fleet by, and -1 for an unknown key.
func familiarity(key string) int {
	return slices.Index([]string{"kubernetes", "distribution", "version", "platform"}, key)
}

// narrowToSample limits terms to the rows of a sample. It keeps a term that has at least
// minRows rows inside and some outside, unless an earlier term divides the sample in the same way.
func narrowToSample(terms []term, s sample, minRows uint) (narrowed []term) {
	byFirstRow := map[uint][]term{}
	for _, whole := range terms {
		if whole.size < minRows || s.upgradedSince && whole.isVersion() {
			continue
		}
		size := whole.inside.IntersectionCardinality(s.rows)
		if size < minRows || whole.outside.IntersectionCardinality(s.rows) == 0 {
			continue
		}
		next := term{whole.label, whole.inside.Intersection(s.rows), whole.outside.Intersection(s.rows), size}
		if first, _ := next.inside.NextSet(0); !slices.ContainsFunc(byFirstRow[first], next.dividesAs) {
			narrowed = append(narrowed, next)
			byFirstRow[first] = append(byFirstRow[first], next)
		}
	}
	return narrowed
}

func (t term) dividesAs(other term) bool {
	return t.size == other.size && t.inside.IsSuperSet(other.inside) && t.outside.SymmetricDifferenceCardinality(other.outside) == 0
}

// pairs yields each pair of terms that have at least minRows rows in common, and fewer in
// common than either has alone. The terms must be in the order of [termsOf].
func pairs(terms []term, minRows uint) iter.Seq2[*term, *term] {
	return func(yield func(one, other *term) bool) {
		// Terms of one key are adjacent and share no row, so a term is paired only with those before keyStart.
		keyStart := 0
		for i := range terms {
			one := &terms[i]
			if one.key != terms[keyStart].key {
				keyStart = i
			}
			for j := range keyStart {
				other := &terms[j]
				common := one.inside.IntersectionCardinality(other.inside)
				if common < minRows || common >= min(one.size, other.size) {
					continue
				}
				if !yield(one, other) {
					return
				}
			}
		}
	}
}
