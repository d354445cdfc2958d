package finding

import (
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Visible returns, worst first, the findings that are neither withdrawn nor
// explained by another. A cause hides only an effect that is no more severe and
// does not outlast it, and of two that explain each other the worse one stays.
func Visible(all []*auditsiftv1.Finding) []*auditsiftv1.Finding {
	standing := slices.DeleteFunc(slices.Clone(all), func(f *auditsiftv1.Finding) bool {
		return f.State == auditsiftv1.StateWithdrawn
	})
	slices.SortFunc(standing, Compare)
	known := newIndex(standing)
	hidden := map[string]bool{}
	for _, cause := range standing {
		if hidden[cause.Id] {
			continue
		}
		for _, ref := range cause.Explains {
			for _, effect := range known.find(cause.Cluster, ref) {
				if hides(cause, effect, ref) {
					hidden[effect.Id] = true
				}
			}
		}
	}
	// Here a cause counts even if it is hidden, since its own cause then explains both.
	for _, effect := range standing {
		for _, ref := range effect.ExplainedBy {
			for _, cause := range known.find(effect.Cluster, ref) {
				isCircular := hidden[cause.Id] && (names(cause.ExplainedBy, effect) || names(effect.Explains, cause))
				if !isCircular && hides(cause, effect, ref) {
					hidden[effect.Id] = true
				}
			}
		}
	}
	return slices.DeleteFunc(standing, func(f *auditsiftv1.Finding) bool { return hidden[f.Id] })
}

func hides(cause, effect *auditsiftv1.Finding, ref *auditsiftv1.FindingRef) bool {
	switch {
	case effect == cause, Rank(effect.Severity) > Rank(cause.Severity):
		return false
	case ref.SameObjects && !covers(cause, effect):
		return false
	}
	return cause.State == auditsiftv1.StateActive || effect.State != auditsiftv1.StateActive
}

func names(refs []*auditsiftv1.FindingRef, f *auditsiftv1.Finding) bool {
	return slices.ContainsFunc(refs, func(ref *auditsiftv1.FindingRef) bool {
		return ref.Detector == f.Detector && ref.Component == f.Component
	})
}

// AnyCallerIn is a component for a reference. It stands for each of a namespace's service
// accounts, where it is not known which of them a pod has.
func AnyCallerIn(namespace string) string { return namespace + "/*" }

type indexKey struct{ cluster, detector, component string }

type index map[indexKey][]*auditsiftv1.Finding

func newIndex(findings []*auditsiftv1.Finding) index {
	known := make(index, len(findings))
	for _, f := range findings {
		key := indexKey{f.Cluster, f.Detector, f.Component}
		known[key] = append(known[key], f)
		if namespace, _, ok := strings.Cut(f.Component, "/"); ok && f.Unit != LogLineUnit {
			key.component = AnyCallerIn(namespace)
			known[key] = append(known[key], f)
		}
	}
	return known
}

func (known index) find(cluster string, ref *auditsiftv1.FindingRef) []*auditsiftv1.Finding {
	found := known[indexKey{cluster, ref.Detector, ref.Component}]
	if ref.Template == "" {
		return found
	}
	return slices.DeleteFunc(slices.Clone(found), func(f *auditsiftv1.Finding) bool { return f.Template != ref.Template })
}
