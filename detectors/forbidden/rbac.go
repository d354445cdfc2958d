package forbidden

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

// permission is one RBAC rule, without its verbs.
type permission struct {
	group, resource, path string
	// name is set for an impersonation, since the right to be anyone is the right to do anything.
	name string
}

// right is one verb on one target that a user was refused.
type right struct {
	user   string
	target *detectors.Target
}

// String words the right: "list pods in shop".
func (r right) String() string {
	text := r.target.Verb + " " + wording.Object(&detectors.Target{
		ApiGroup: r.target.ApiGroup, Resource: r.target.Resource, Subresource: r.target.Subresource, Path: r.target.Path,
	})
	if r.target.Verb == impersonate && r.target.Name != "" {
		text += " " + r.target.Name
	}
	if r.target.Namespace != "" {
		text += " in " + r.target.Namespace
	}
	return text
}

// rightOf returns the right that a loop was refused. For an impersonation, that is named only
// in the server's answer, because the server refuses it before it looks at the request itself.
func rightOf(loop detectors.Loop) right {
	latest := loop.Latest()
	parts := podlog.Parts(podlog.Forbidden, latest.Message)
	if parts["verb"] != impersonate {
		return right{authorizedAs(latest), loop.Target()}
	}
	return right{latest.Username, &detectors.Target{
		Verb:        impersonate,
		ApiGroup:    parts["group"],
		Resource:    parts["resource"],
		Subresource: parts["subresource"],
		Namespace:   parts["namespace"],
		Name:        parts["name"],
	}}
}

// role is the RBAC rules for one user in one namespace, or in all namespaces if that is empty.
type role struct {
	user, namespace string
	// order holds the keys of verbs in the order in which they were added.
	order []permission
	verbs map[permission][]string
}

// grant returns advice that ends in the RBAC manifests which would give the missing rights. It is empty if none is missing.
func grant(component string, missing []right) string {
	const maxRoles = 3
	roles := rolesFor(missing)
	if len(roles) == 0 {
		return ""
	}
	rights := wording.List(wording.Distinct(missing, right.String), 2)
	advice := "If the component should not ask, stop it. If it should, let it " + rights + ". "
	if len(roles) > maxRoles {
		advice += fmt.Sprintf("Apply this, and the like for %s:", wording.Count(len(roles)-maxRoles, "more namespace"))
	} else {
		advice += "Apply this:"
	}
	var manifests []string
	for _, r := range roles[:min(len(roles), maxRoles)] {
		manifests = append(manifests, r.manifests(roleName(component)))
	}
	// The indent marks the manifests as code.
	return advice + "\n\n  " + strings.ReplaceAll(strings.Join(manifests, "\n---\n"), "\n", "\n  ")
}

// rolesFor gathers rights into one role for each user and namespace.
func rolesFor(missing []right) (roles []*role) {
	for _, each := range missing {
		target := each.target
		// Only a ClusterRole can give the use of Namespaces in general.
		if target.Resource == "namespaces" {
			target.Namespace = ""
		}
		index := slices.IndexFunc(roles, func(r *role) bool { return r.user == each.user && r.namespace == target.Namespace })
		if index < 0 {
			index = len(roles)
			roles = append(roles, &role{user: each.user, namespace: target.Namespace, verbs: map[permission][]string{}})
		}
		roles[index].allow(target)
	}
	return roles
}

// authorizedAs returns the user whose rights were checked. It prefers the user in the
// server's answer, who under impersonation is not the caller.
func authorizedAs(r *detectors.Request) string {
	if match := deniedUser.FindAllStringSubmatch(r.Message, -1); match != nil {
		return match[len(match)-1][1]
	}
	return r.Username
}

var (
	deniedUser = regexp.MustCompile(`forbidden: User "([^"\\]+)" cannot `)
	notInName  = regexp.MustCompile(`[^a-z0-9]+`)
)

func roleName(component string) string {
	return strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(component)+"-missing", "-"), "-")
}

func (r *role) allow(target *detectors.Target) {
	resource := strings.TrimSuffix(target.Resource+"/"+target.Subresource, "/")
	wanted := permission{group: target.ApiGroup, resource: resource, path: target.Path}
	if target.Verb == impersonate {
		wanted.name = cmp.Or(target.Name, "NAME")
	}
	if r.verbs[wanted] == nil {
		r.order = append(r.order, wanted)
	}
	r.verbs[wanted] = append(r.verbs[wanted], target.Verb)
	// An informer that cannot list never gets as far as being refused its watch.
	if target.Verb == "list" {
		r.verbs[wanted] = append(r.verbs[wanted], "watch")
	}
}

// manifests returns the role and its binding as YAML. Whatever came from the log is quoted.
func (r *role) manifests(name string) string {
	const apiVersion = "apiVersion: rbac.authorization.k8s.io/v1"
	quote := wording.StringLiteral
	kind := "ClusterRole"
	metadata := "metadata: {name: " + name + "}"
	if r.namespace != "" {
		kind = "Role"
		metadata = "metadata: {name: " + name + ", namespace: " + quote(r.namespace) + "}"
	}
	lines := []string{apiVersion, "kind: " + kind, metadata, "rules:"}
	for _, wanted := range r.order {
		what := fmt.Sprintf("apiGroups: [%s], resources: [%s]", quote(wanted.group), quote(wanted.resource))
		if wanted.name != "" {
			what += ", resourceNames: [" + quote(wanted.name) + "]"
		}
		if wanted.path != "" {
			what = "nonResourceURLs: [" + quote(wanted.path) + "]"
		}
		verbs := wording.Distinct(slices.Sorted(slices.Values(r.verbs[wanted])), quote)
		lines = append(lines, fmt.Sprintf("- {%s, verbs: [%s]}", what, strings.Join(verbs, ", ")))
	}
	subject := "kind: User, apiGroup: rbac.authorization.k8s.io, name: " + quote(r.user)
	if account, ok := strings.CutPrefix(r.user, "system:serviceaccount:"); ok {
		namespace, account, _ := strings.Cut(account, ":")
		subject = "kind: ServiceAccount, namespace: " + quote(namespace) + ", name: " + quote(account)
	}
	lines = append(lines,
		"---",
		apiVersion,
		"kind: "+kind+"Binding",
		metadata,
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: "+kind+", name: "+name+"}",
		"subjects:",
		"- {"+subject+"}",
	)
	return strings.Join(lines, "\n")
}
