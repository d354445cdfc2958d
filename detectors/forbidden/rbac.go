package forbidden

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

// permission is one RBAC rule, without its verbs.
type permission struct {
	group, resource, path string
	// name is set for an impersonation, since the right to be anyone is the right to do anything.
	name string
}

// right is what one user was refused.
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

// rightOf goes by the server's answer for an impersonation, which is refused before the request itself is looked at.
func rightOf(loop detectors.Loop) right {
	latest := loop.Latest()
	parts := logline.Find(logline.Forbidden, latest.Message)
	if parts["verb"] != impersonate {
		return right{authorizedAs(latest), loop.Target()}
	}
	return right{latest.Username, &detectors.Target{
		Verb:     impersonate,
		ApiGroup: parts["group"],
		Resource: parts["resource"], Subresource: parts["subresource"], Namespace: parts["namespace"], Name: parts["name"],
	}}
}

// role is the rules for one user in one namespace, or in all if that is empty.
type role struct {
	user, namespace string
	order           []permission
	verbs           map[permission][]string
}

// grant words the RBAC objects that would give some rights.
func grant(blamed string, missing []right) string {
	const mostRoles = 3
	var roles []*role
	for _, each := range missing {
		target, user := each.target, each.user
		// Only a ClusterRole can give the use of Namespaces in general.
		if target.Resource == "namespaces" {
			target.Namespace = ""
		}
		index := slices.IndexFunc(roles, func(r *role) bool { return r.user == user && r.namespace == target.Namespace })
		if index < 0 {
			index, roles = len(roles), append(roles, &role{user: user, namespace: target.Namespace, verbs: map[permission][]string{}})
		}
		roles[index].allow(target)
	}
	if len(roles) == 0 {
		return ""
	}
	phrase := "If the component should not ask, stop it. If it should, let it " + wording.List(wording.Distinct(missing, right.String), 2) + ". "
	if len(roles) > mostRoles {
		phrase += fmt.Sprintf("Apply this, and the like for %s:", wording.Count(len(roles)-mostRoles, "more namespace"))
	} else {
		phrase += "Apply this:"
	}
	var documents []string
	for _, r := range roles[:min(len(roles), mostRoles)] {
		documents = append(documents, r.yaml(roleName(blamed)))
	}
	return phrase + "\n\n  " + strings.ReplaceAll(strings.Join(documents, "\n---\n"), "\n", "\n  ")
}

// authorizedAs prefers the user in the server's answer, who under impersonation is not the caller.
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

func roleName(blamed string) string {
	return strings.TrimLeft(notInName.ReplaceAllString(strings.ToLower(blamed)+"-missing", "-"), "-")
}

func (r *role) allow(target *detectors.Target) {
	wanted := permission{group: target.ApiGroup, resource: strings.TrimSuffix(target.Resource+"/"+target.Subresource, "/"), path: target.Path}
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

// yaml quotes what came from the log as jq does, which YAML reads too.
func (r *role) yaml(name string) string {
	kind, metadata := "ClusterRole", "metadata: {name: "+name+"}"
	if r.namespace != "" {
		kind, metadata = "Role", "metadata: {name: "+name+", namespace: "+wording.StringLiteral(r.namespace)+"}"
	}
	const apiVersion = "apiVersion: rbac.authorization.k8s.io/v1"
	lines := []string{apiVersion, "kind: " + kind, metadata, "rules:"}
	for _, wanted := range r.order {
		what := fmt.Sprintf("apiGroups: [%s], resources: [%s]", wording.StringLiteral(wanted.group), wording.StringLiteral(wanted.resource))
		if wanted.name != "" {
			what += ", resourceNames: [" + wording.StringLiteral(wanted.name) + "]"
		}
		if wanted.path != "" {
			what = "nonResourceURLs: [" + wording.StringLiteral(wanted.path) + "]"
		}
		verbs := wording.Distinct(slices.Sorted(slices.Values(r.verbs[wanted])), wording.StringLiteral)
		lines = append(lines, fmt.Sprintf("- {%s, verbs: [%s]}", what, strings.Join(verbs, ", ")))
	}
	subject := "kind: User, apiGroup: rbac.authorization.k8s.io, name: " + wording.StringLiteral(r.user)
	if account, ok := strings.CutPrefix(r.user, "system:serviceaccount:"); ok {
		namespace, account, _ := strings.Cut(account, ":")
		subject = "kind: ServiceAccount, namespace: " + wording.StringLiteral(namespace) + ", name: " + wording.StringLiteral(account)
	}
	return strings.Join(append(lines, "---", apiVersion, "kind: "+kind+"Binding", metadata,
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: "+kind+", name: "+name+"}", "subjects:", "- {"+subject+"}"), "\n")
}
