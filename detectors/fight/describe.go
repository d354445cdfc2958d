package fight

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

func describe(f *detectors.Finding, loops []detectors.Loop) {
	components := strings.Split(f.Component, " + ")
	shortNames := wording.Distinct(components, wording.ShortComponent)
	// Two service accounts with the same name need their namespaces.
	if len(shortNames) < len(components) {
		shortNames = components
	}
	kinds, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keep undoing each other on %s", wording.List(shortNames, 3), kinds)
	f.Actual = fmt.Sprintf("%s take turns writing %s: %s.",
		wording.List(components, len(components)), wording.Objects(f.Targets), wording.RequestRate(f))
	f.Expected = "Each field of an object has one owner, and the object comes to rest."
	describeDispute(f, loops)
}

// describeDispute says which fields the busiest writer and its rival disagree on, and gives the remedy.
func describeDispute(f *detectors.Finding, loops []detectors.Loop) {
	busiest := loops[0]
	rival := slices.IndexFunc(loops, func(other detectors.Loop) bool {
		return other.Caller() != busiest.Caller() && isSameObject(busiest, other)
	})
	var fields []dispute
	if rival >= 0 {
		fields, _ = disputedFields(busiest, loops[rival])
	}
	writesScale := func(loop detectors.Loop) bool { return loop.Get(detectors.Subresource) == "scale" }
	if len(fields) == 0 && slices.ContainsFunc(loops, writesScale) {
		fields = []dispute{{path: "spec.replicas"}}
	}
	if len(fields) == 0 {
		f.Fix = "The log does not show which field they disagree on: kubectl get --watch --show-managed-fields -o yaml does, " +
			"as does an audit policy that logs updates and patches at level Request. " +
			"Give that field one owner, and have the other leave it alone."
		return
	}
	paths := wording.List(wording.Distinct(fields, func(field dispute) string { return field.path }), 3)
	f.Actual += " They disagree on " + paths + "."
	if first := fields[0]; first.ours != "" && first.theirs != "" {
		f.Actual += fmt.Sprintf(" %s %s, and %s %s.", busiest.Caller(), first.ours, loops[rival].Caller(), first.theirs)
	}
	f.Fix = "Give " + paths + " one owner. The other should leave it out of what it applies, or copy the current value when it updates."
}

func isSameObject(a, b detectors.Loop) bool {
	return a.Get(detectors.Resource) == b.Get(detectors.Resource) &&
		a.Get(detectors.Namespace) == b.Get(detectors.Namespace) &&
		a.Get(detectors.Name) == b.Get(detectors.Name)
}
