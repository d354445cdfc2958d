// Package audit names who is answerable for a request, the same way in
// every cluster. Fingerprints are made from these names, so the name given to
// any caller must never change.
package audit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/audit/jq"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	serviceAccountPrefix = "system:serviceaccount:"
	nodePrefix           = "system:node:"
	unauthenticated      = "unauthenticated"
)

// genericPrograms are tools and HTTP libraries: as a user agent they say
// nothing about who is calling.
var genericPrograms = []string{
	"", "Go-http-client", "kubectl", "kubectl.exe", "oc", "oc.exe", "curl", "Wget", "Mozilla",
	"python-requests", "python-urllib3", "Python-urllib", "Python", "OpenAPI-Generator", "Swagger-Codegen",
	"Kubernetes", "fabric8-kubernetes-client", "okhttp", "Java", "Java-http-client", "node", "node-fetch", "axios",
}

// ComponentOfAccount returns the component behind a service account's username, and false for any other.
func ComponentOfAccount(username string) (string, bool) {
	if account, ok := strings.CutPrefix(username, serviceAccountPrefix); ok {
		return strings.Replace(account, ":", "/", 1), true
	}
	return "", false
}

// ComponentOf returns the component behind a username and user agent, before folding.
func ComponentOf(username, userAgent string) (string, auditsiftv1.ComponentKind) {
	if account, ok := ComponentOfAccount(username); ok {
		return account, auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT
	}
	if strings.HasPrefix(username, nodePrefix) {
		return "kubelet", auditsiftv1.ComponentKind_COMPONENT_KIND_KUBELET
	}
	program := userAgent
	if end := strings.IndexAny(program, "/ "); end >= 0 {
		program = program[:end]
	}
	if !slices.Contains(genericPrograms, program) {
		return program, auditsiftv1.ComponentKind_COMPONENT_KIND_PROGRAM
	}
	if username == "" {
		username = unauthenticated
	}
	return username, auditsiftv1.ComponentKind_COMPONENT_KIND_USER
}

// ShortComponent drops a service account's namespace, for titles.
func ShortComponent(name string) string {
	// These say nothing without their namespace.
	common := []string{"default", "operator", "controller", "manager", "controller-manager", "agent"}
	if _, account, ok := strings.Cut(name, "/"); ok && !slices.Contains(common, account) {
		return account
	}
	return name
}

// ComponentJQ returns a jq condition that holds for exactly the audit records that
// [Name] and [Folder.Fold] put down to this component.
func ComponentJQ(name string, kind auditsiftv1.ComponentKind) string {
	const (
		username = `(.user.username // "")`
		program  = `(.userAgent // "" | sub("[/ ].*"; ""))`
	)
	switch kind {
	case auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT:
		account := serviceAccountPrefix + strings.Replace(name, "/", ":", 1)
		if strings.Contains(name, "*") {
			return "(" + username + " | test(" + jq.String(globToRegexp(account)) + "))"
		}
		return ".user.username == " + jq.String(account)
	case auditsiftv1.ComponentKind_COMPONENT_KIND_KUBELET:
		return "(" + username + " | startswith(" + jq.String(nodePrefix) + "))"
	case auditsiftv1.ComponentKind_COMPONENT_KIND_PROGRAM:
		return program + " == " + jq.String(name) + " and (" + username + ` | test("^system:(serviceaccount|node):") | not)`
	default:
		if name == unauthenticated {
			name = ""
		}
		return username + " == " + jq.String(name) + " and (" + program + " | IN(" + jq.Strings(genericPrograms) + "))"
	}
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9:@._-]*$`)

// ComponentNeedle returns text that each of the component's audit records contains, and
// that needs no quoting, for grep to spare jq the rest. It may be empty.
func ComponentNeedle(name string, kind auditsiftv1.ComponentKind) string {
	switch kind {
	case auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT:
		_, name, _ = strings.Cut(name, "/")
	case auditsiftv1.ComponentKind_COMPONENT_KIND_KUBELET:
		name = nodePrefix
	default:
	}
	if name == unauthenticated || !plainWord.MatchString(name) {
		return ""
	}
	return name
}
