package finding

import (
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Visible returns, worst first, the findings that are neither withdrawn nor explained by
// another finding. A cause hides an effect only if the effect is no more severe and does
// not outlast the cause. Of two findings that explain each other, the worse stays visible.
func Visible(all []*auditsiftv1.Finding) []*auditsiftv1.Finding {
	current := slices.DeleteFunc(slices.Clone(all), func(f *auditsiftv1.Finding) bool {
		return f.State == auditsiftv1.StateWithdrawn
	})
	slices.SortFunc(current, Compare)
	known := newIndex(current)
	hidden := map[string]bool{}
	// First, causes hide the effects that they name.
	for _, cause := range current {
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
	// Then effects are hidden by the causes that they name. Here a hidden cause counts too,
	// since whatever hides the cause explains both.
	for _, effect := range current {
		for _, ref := range effect.ExplainedBy {
			for _, cause := range known.find(effect.Cluster, ref) {
				isCircular := hidden[cause.Id] && (refersTo(cause.ExplainedBy, effect) || refersTo(effect.Explains, cause))
				if !isCircular && hides(cause, effect, ref) {
					hidden[effect.Id] = true
				}
			}
		}
	}
	return slices.DeleteFunc(current, func(f *auditsiftv1.Finding) bool { return hidden[f.Id] })
}

func hides(cause, effect *auditsiftv1.Finding, ref *auditsiftv1.FindingRef) bool {
	switch {
	case effect == cause, SeverityRank(effect.Severity) > SeverityRank(cause.Severity):
		return false
	case ref.SameObjects && !coversTargets(cause, effect):
		return false
	}
	return cause.State == auditsiftv1.StateActive || effect.State != auditsiftv1.StateActive
}

func refersTo(refs []*auditsiftv1.FindingRef, f *auditsiftv1.Finding) bool {
	return slices.ContainsFunc(refs, func(ref *auditsiftv1.FindingRef) bool {
		return ref.Detector == f.Detector && ref.Component == f.Component
	})
}

// AnyCallerIn returns a component name for a FindingRef that stands for every service
// account of a namespace. It is for a pod whose service account is not known.
func AnyCallerIn(namespace string) string { return namespace + "/*" }

type indexKey struct{ cluster, detector, component string }

// An index finds the findings that a FindingRef names.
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
