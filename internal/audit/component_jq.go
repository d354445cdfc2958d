package audit

import (
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/audit/jq"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// ComponentJQ returns a jq condition that holds for exactly the audit records that [ComponentOf] and
// [NamespaceFolder.Fold] attribute to a component.
func ComponentJQ(name string, kind auditsiftv1.ComponentKind) string {
	const (
		username = `(.user.username // "")`
		program  = `(.userAgent // "" | sub("[/ ].*"; ""))`
	)
	switch kind {
	case auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT:
		account := serviceAccountPrefix + strings.Replace(name, "/", ":", 1)
		if strings.Contains(name, "*") {
			return "(" + username + " | test(" + jq.String(accountGlobToRegexp(account)) + "))"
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

// accountGlobToRegexp returns a pattern for a service account's username in which * stands for part of the namespace.
func accountGlobToRegexp(glob string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, "[^:]*") + "$"
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9:@._-]*$`)

// ComponentGrepText returns a text that every audit record of a component contains, so that grep can spare jq
// the other records. The text needs no quoting in a shell. It is empty if there is no such text.
func ComponentGrepText(name string, kind auditsiftv1.ComponentKind) string {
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
