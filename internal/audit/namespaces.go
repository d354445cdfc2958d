package audit

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// hostedControlPlanes matches the namespace that HyperShift makes for each hosted cluster.
const hostedControlPlanes = "clusters-*"

var namespacePattern = regexp.MustCompile(`^[a-z0-9*-]+$`)

// CheckNamespacePattern returns an error if a pattern is not fit for [NewNamespaceFolder].
func CheckNamespacePattern(pattern string) error {
	if !namespacePattern.MatchString(pattern) || !strings.Contains(pattern, "*") {
		return fmt.Errorf("%q must be a namespace with * for its per-cluster part, such as tenant-*", pattern)
	}
	return nil
}

// NamespaceFolder folds the namespaces that differ from cluster to cluster into the pattern that they match,
// so that one operator has one name across a fleet. For example, tenant-a/web becomes tenant-*/web.
type NamespaceFolder struct{ patterns []string }

// NewNamespaceFolder returns a NamespaceFolder that tries the patterns in order, and then HyperShift's pattern.
func NewNamespaceFolder(patterns []string) NamespaceFolder {
	return NamespaceFolder{append(slices.Clone(patterns), hostedControlPlanes)}
}

// Fold folds a request's component if that is a service account. Folding a second time changes nothing.
func (f NamespaceFolder) Fold(request *auditsiftv1.Request) {
	if request.GetComponentKind() == auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT {
		request.Component = f.FoldName(request.Component)
	}
}

// FoldLine folds every component that a log line names.
func (f NamespaceFolder) FoldLine(line *auditsiftv1.LogLine) {
	line.Component = f.FoldName(line.Component)
	line.Account = f.FoldName(line.Account)
	if counts := line.Object.GetRequestCounts(); counts.GetComponentKind() == auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT {
		counts.Component = f.FoldName(counts.Component)
	}
}

// FoldName folds a name of the form NAMESPACE/NAME. It returns any other name as it is.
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
