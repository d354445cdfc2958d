package finding

import (
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Object words a target without its verb: "deployments.apps shop/web", or a path.
func Object(t *auditsiftv1.Target) string {
	version := t.ApiVersion
	if t.Name != "" && version == "v1" {
		version = ""
	}
	kind := join("/", join(".", t.Resource, version, t.ApiGroup), t.Subresource)
	if t.Name == "" && t.Namespace != "" {
		return kind + " in " + t.Namespace
	}
	return join(" ", kind, join("/", t.Namespace, t.Name), t.Path)
}

func join(separator string, parts ...string) string {
	var present []string
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, separator)
}

// covers reports whether each of the effect's targets overlaps one of the
// cause's. A target with no namespace or name overlaps any, and a cause's name
// that ends in * any that starts alike.
func covers(cause, effect *auditsiftv1.Finding) bool {
	overlap := func(a, b string) bool {
		stem, isStem := strings.CutSuffix(a, "*")
		return a == b || a == "" || b == "" || isStem && strings.HasPrefix(b, stem)
	}
	return !slices.ContainsFunc(effect.Targets, func(e *auditsiftv1.Target) bool {
		return !slices.ContainsFunc(cause.Targets, func(c *auditsiftv1.Target) bool {
			return c.ApiGroup == e.ApiGroup && c.Resource == e.Resource && c.Path == e.Path && overlap(c.Namespace, e.Namespace) && overlap(c.Name, e.Name)
		})
	})
}
