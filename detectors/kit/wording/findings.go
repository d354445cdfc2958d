package wording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/finding"
)

// ShortComponent returns a component's name without the namespace of its service account, for a title.
func ShortComponent(component string) string { return audit.ShortComponent(component) }

// RequestRate says how many requests a finding counts, and how often they came:
// "3,898 requests in 33 h 31 min, about one every 62 s on each of 2 targets".
func RequestRate(f *detectors.Finding) string {
	span := f.LastSeen.AsTime().Sub(f.FirstSeen.AsTime())
	targets := int64(len(f.Targets))
	rate := Count(f.Count, "request")
	if span <= 0 || f.Count <= targets {
		return rate
	}
	interval := span / time.Duration(f.Count-targets) * time.Duration(targets)
	rate += " in " + Duration(span) + ", about one every " + Duration(interval)
	if targets > 1 {
		rate += fmt.Sprintf(" on each of %d targets", targets)
	}
	return rate
}

// busiestFirst returns the different values of a property of targets, the value with the most requests first.
func busiestFirst(targets []*detectors.Target, property func(*detectors.Target) string) []string {
	counts := map[string]int64{}
	for _, target := range targets {
		counts[property(target)] += target.Count
	}
	values := Distinct(targets, property)
	slices.SortStableFunc(values, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	return values
}

// Object names one target without its verb: "deployments.apps shop/web", or a path.
func Object(target *detectors.Target) string { return finding.Object(target) }

// Objects lists the first three different objects among some targets, and counts the rest.
func Objects(targets []*detectors.Target) string {
	return List(Distinct(targets, Object), 3)
}

// kinds gives the kind of the best-known resources.
var kinds = map[string]string{
	"clusterrolebindings": "ClusterRoleBinding", "clusterroles": "ClusterRole", "configmaps": "ConfigMap",
	"daemonsets": "DaemonSet", "deployments": "Deployment", "jobs": "Job", "leases": "Lease", "namespaces": "Namespace",
	"nodes": "Node", "pods": "Pod", "rolebindings": "RoleBinding", "roles": "Role", "secrets": "Secret",
	"serviceaccounts": "ServiceAccount", "services": "Service", "statefulsets": "StatefulSet",
}

// ObjectKinds says what some targets are, for a title: "a ConfigMap", "Services" or
// "storages and clustercsidrivers". It also reports whether that is a plural. One
// name in several namespaces counts as one object. There must be at least one target.
func ObjectKinds(targets []*detectors.Target) (phrase string, plural bool) {
	resources := busiestFirst(targets, (*detectors.Target).GetResource)
	names := Distinct(targets, (*detectors.Target).GetName)
	if len(resources) <= 1 && len(names) <= 1 {
		if kind, known := kinds[resources[0]]; known {
			return "a " + kind, false
		}
		return "an object (" + strings.TrimSpace(resources[0]+" "+targets[0].Name) + ")", false
	}
	for i, resource := range resources {
		if kind, known := kinds[resource]; known {
			resources[i] = kind + "s"
		}
	}
	return List(resources, 3), true
}

// Verbs lists all the verbs of a finding's targets: "get and list".
func Verbs(f *detectors.Finding) string {
	verbs := Distinct(f.Targets, (*detectors.Target).GetVerb)
	return List(verbs, len(verbs))
}

// Resources lists the three busiest resources of a finding's targets, and counts
// the rest. A target that is no resource is named by its path.
func Resources(f *detectors.Finding) string {
	return List(busiestFirst(f.Targets, func(t *detectors.Target) string { return cmp.Or(t.Resource, t.Path) }), 3)
}

// ServerMessage quotes the API server's last answer to a loop, as a sentence to
// append: it starts with a space. It is empty if the log has no message.
func ServerMessage(loop detectors.Loop) string {
	if message := loop.Latest().Message; message != "" {
		return " The server says: " + message
	}
	return ""
}
