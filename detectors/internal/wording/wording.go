// Package wording holds the phrases that the built-in detectors' findings share.
package wording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
)

// Pace words how often a loop ran: "3,898 requests in 33 h 31 min, about one
// every 62 s on each of 2 targets".
func Pace(f *detectors.Finding) string {
	span, targets := f.LastSeen.AsTime().Sub(f.FirstSeen.AsTime()), int64(len(f.Targets))
	phrase := text.Count(f.Count, "request")
	if span <= 0 || f.Count <= targets {
		return phrase
	}
	phrase += " in " + text.Duration(span) + ", about one every " + text.Duration(span/time.Duration(f.Count-targets)*time.Duration(targets))
	if targets > 1 {
		phrase += fmt.Sprintf(" on each of %d targets", targets)
	}
	return phrase
}

// Distinct returns a property of targets or loops, in their order and without repeats.
func Distinct[T any](items []T, property func(T) string) (values []string) {
	for _, item := range items {
		if value := property(item); !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// busiestFirst returns a property of targets without repeats, by the sum of their counts.
func busiestFirst(targets []*detectors.Target, property func(*detectors.Target) string) []string {
	counts := map[string]int64{}
	for _, target := range targets {
		counts[property(target)] += target.Count
	}
	values := Distinct(targets, property)
	slices.SortStableFunc(values, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	return values
}

// Objects lists the first few objects of a finding.
func Objects(targets []*detectors.Target) string {
	return text.List(Distinct(targets, finding.Object), 3)
}

var kinds = map[string]string{
	"clusterrolebindings": "ClusterRoleBinding", "clusterroles": "ClusterRole", "configmaps": "ConfigMap",
	"daemonsets": "DaemonSet", "deployments": "Deployment", "jobs": "Job", "leases": "Lease", "namespaces": "Namespace",
	"nodes": "Node", "pods": "Pod", "rolebindings": "RoleBinding", "roles": "Role", "secrets": "Secret",
	"serviceaccounts": "ServiceAccount", "services": "Service", "statefulsets": "StatefulSet",
}

// Things names the targets for a title, as "a ConfigMap", "Services" or
// "storages and clustercsidrivers". One name in several namespaces is one thing.
func Things(targets []*detectors.Target) (things string, plural bool) {
	resources := busiestFirst(targets, (*detectors.Target).GetResource)
	plural = len(resources) > 1 || len(Distinct(targets, (*detectors.Target).GetName)) > 1
	if kind, known := kinds[resources[0]]; !plural && known {
		return "a " + kind, false
	} else if !plural {
		return "an object (" + strings.TrimSpace(resources[0]+" "+targets[0].Name) + ")", false
	}
	for i, resource := range resources {
		if kind, known := kinds[resource]; known {
			resources[i] = kind + "s"
		}
	}
	return text.List(resources, 3), true
}

// Verbs lists the verbs of a finding's targets.
func Verbs(f *detectors.Finding) string {
	verbs := Distinct(f.Targets, (*detectors.Target).GetVerb)
	return text.List(verbs, len(verbs))
}

// Resources lists the resources of a finding's targets, or their paths.
func Resources(f *detectors.Finding) string {
	return text.List(busiestFirst(f.Targets, func(t *detectors.Target) string { return cmp.Or(t.Resource, t.Path) }), 3)
}

// Answer quotes what the server last told a loop, with a space before it, or is empty.
func Answer(loop detectors.Loop) string {
	if message := loop.Latest().Message; message != "" {
		return " The server says: " + message
	}
	return ""
}

// Sentences joins what a function says about each item, without repeats.
func Sentences[T any](items []T, about func(T) string) string {
	const most = 4
	sentences := slices.DeleteFunc(Distinct(items, about), func(sentence string) bool { return sentence == "" })
	return strings.Join(sentences[:min(len(sentences), most)], " ")
}

// About words a count of instances or variants, which is exact only while small.
func About(estimate int) string {
	const exactBelow = 32
	if estimate < exactBelow {
		return text.Number(estimate)
	}
	step := 10
	for estimate/step >= 100 {
		step *= 10
	}
	return "roughly " + text.Number((estimate+step/2)/step*step)
}
