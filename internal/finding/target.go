package finding

import (
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Object describes what a target's requests act on, such as "deployments.apps shop/web" or a path.
func Object(t *auditsiftv1.Target) string {
	version := t.ApiVersion
	if t.Name != "" && version == "v1" {
		version = ""
	}
	kind := joinNonEmpty("/", joinNonEmpty(".", t.Resource, version, t.ApiGroup), t.Subresource)
	if t.Name == "" && t.Namespace != "" {
		return kind + " in " + t.Namespace
	}
	return joinNonEmpty(" ", kind, joinNonEmpty("/", t.Namespace, t.Name), t.Path)
}

func joinNonEmpty(separator string, parts ...string) string {
	var present []string
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, separator)
}

// coversTargets reports whether each of the effect's targets overlaps one of the cause's.
func coversTargets(cause, effect *auditsiftv1.Finding) bool {
	for _, target := range effect.Targets {
		if !slices.ContainsFunc(cause.Targets, func(causeTarget *auditsiftv1.Target) bool { return targetsOverlap(causeTarget, target) }) {
			return false
		}
	}
	return true
}

func targetsOverlap(cause, effect *auditsiftv1.Target) bool {
	return cause.ApiGroup == effect.ApiGroup && cause.Resource == effect.Resource && cause.Path == effect.Path &&
		namesOverlap(cause.Namespace, effect.Namespace) && namesOverlap(cause.Name, effect.Name)
}

// namesOverlap reports whether two names or namespaces can mean the same object. An empty
// name overlaps every name, and a cause's name that ends in * overlaps those with that prefix.
func namesOverlap(cause, effect string) bool {
	prefix, isPrefix := strings.CutSuffix(cause, "*")
	return cause == effect || cause == "" || effect == "" || isPrefix && strings.HasPrefix(effect, prefix)
}
