package audit

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// hostedControlPlanes matches HyperShift's namespace for each hosted cluster.
const hostedControlPlanes = "clusters-*"

var namespacePattern = regexp.MustCompile(`^[a-z0-9*-]+$`)

// CheckNamespacePattern says why a pattern cannot fold namespaces.
func CheckNamespacePattern(pattern string) error {
	if !namespacePattern.MatchString(pattern) || !strings.Contains(pattern, "*") {
		return fmt.Errorf("%q must be a namespace with * for its per-cluster part, such as tenant-*", pattern)
	}
	return nil
}

// NamespaceFolder replaces namespaces that differ from cluster to cluster with the
// pattern that they match, so that one operator has one name across a fleet.
type NamespaceFolder struct{ patterns []string }

// NewNamespaceFolder tries the patterns in order, then HyperShift's.
func NewNamespaceFolder(patterns []string) NamespaceFolder {
	return NamespaceFolder{append(slices.Clone(patterns), hostedControlPlanes)}
}

// Fold rewrites the request's component. Folding twice changes nothing more.
func (f NamespaceFolder) Fold(request *auditsiftv1.Request) {
	if request.GetComponentKind() == auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT {
		request.Component = f.FoldName(request.Component)
	}
}

// FoldLine rewrites the components of a log line.
func (f NamespaceFolder) FoldLine(line *auditsiftv1.LogLine) {
	line.Component = f.FoldName(line.Component)
	line.Account = f.FoldName(line.Account)
	if counts := line.Object.GetRequestCounts(); counts.GetComponentKind() == auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT {
		counts.Component = f.FoldName(counts.Component)
	}
}

// FoldName folds a name of the form namespace/name, and returns any other as it is.
func (f NamespaceFolder) FoldName(name string) string {
	for _, pattern := range f.patterns {
		// Nearly every component is ruled out by its first letters.
		if start, _, _ := strings.Cut(pattern, "*"); !strings.HasPrefix(name, start) {
			continue
		}
		namespace, rest, hasNamespace := strings.Cut(name, "/")
		if matched, _ := path.Match(pattern, namespace); matched && hasNamespace {
			return pattern + "/" + rest
		}
	}
	return name
}

func globToRegexp(glob string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, "[^:]*") + "$"
}
