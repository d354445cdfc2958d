package decode

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
)

// These are parts of the patterns in pathLayouts.
const (
	dnsLabel     = `[a-z0-9][a-z0-9-]*`
	dnsSubdomain = `[a-z0-9][a-z0-9.-]*`
	// segmentStart is the start of a path, of a name in a folder, or of a name in an archive.
	segmentStart = `(?:^|[/!])`

	namespaceGroup = `(?P<namespace>` + dnsLabel + `)`
	podGroup       = `(?P<pod>` + dnsSubdomain + `)`
	containerGroup = `(?P<container>` + dnsLabel + `)`
	// shortContainerGroup matches as little as it can, so that it leaves out a suffix such as -previous.
	shortContainerGroup = `(?P<container>` + dnsLabel + `?)`
)

// pathLayouts is the table of the paths at which collectors save a container's log. The first pattern
// that matches decides, so a particular layout goes before a general one.
//
// To add a layout, add a pattern with podGroup, and with namespaceGroup and containerGroup if the path
// has them, as the first entry does. Then add a case to pathLayoutCases.
var pathLayouts = []*regexp.Regexp{
	// A must-gather, and oc adm inspect.
	regexp.MustCompile(segmentStart + `namespaces/` + namespaceGroup + `/pods/` + podGroup + `/` + containerGroup + `/`),
	// A node's /var/log/pods.
	regexp.MustCompile(segmentStart + namespaceGroup + `_` + podGroup + `_[0-9a-f-]{32,36}/` + containerGroup + `/\d+\.log`),
	// A node's /var/log/containers.
	regexp.MustCompile(segmentStart + podGroup + `_` + namespaceGroup + `_` + containerGroup + `-[0-9a-f]{64}\.log`),
	// A CI job's gathered pod logs.
	regexp.MustCompile(segmentStart + `pods/` + namespaceGroup + `_` + podGroup + `_` + containerGroup + `(?:_previous)?\.log`),
	// kubectl cluster-info dump, which names the container inside the file.
	regexp.MustCompile(segmentStart + namespaceGroup + `/` + podGroup + `/logs\.txt$`),
	// The support bundles of many vendors. The folders' names are common, so the pod's name must look generated.
	regexp.MustCompile(segmentStart + `(?:pods/logs|pod-?logs|logs|pods)/` + namespaceGroup +
		`/(?P<pod>` + dnsLabel + `-(?:[a-z0-9]{5}|\d+))/` + shortContainerGroup + `(?:[-.]previous)?\.log(?:\.\d+)?$`),
	// Troubleshoot's support bundle, for a pod of any name.
	regexp.MustCompile(segmentStart + `pods/logs/` + namespaceGroup + `/` + podGroup + `/` + shortContainerGroup + `(?:-previous)?\.log$`),
	// Rancher's collector, which joins the namespace and the pod with a dash. It reads only system namespaces.
	regexp.MustCompile(segmentStart + `podlogs/` +
		`(?P<namespace>` + dnsLabel + `?-system|cattle-[a-z]+|fleet-[a-z]+|ingress-nginx|cert-manager|tigera-operator)` +
		`-(?P<pod>` + dnsSubdomain + `?)(?:-previous)?$`),
	// A sosreport, which names each file for the command that wrote it.
	regexp.MustCompile(`_(?:--namespace|-n)[_.]` + namespaceGroup + `_logs_` + podGroup + `(?:_-c_` + containerGroup + `)?(?:_-[\w.-]*)?$`),
	// Any folder that is named like a Deployment's or a DaemonSet's pod.
	regexp.MustCompile(segmentStart + `(?P<pod>` + dnsLabel + `-(?:` + audit.GeneratedChar + `{8,10}-[a-z0-9]{5}|` + audit.GeneratedChar + `{5}))/` +
		shortContainerGroup + `(?:[-.]previous)?\.(?:log|txt)$`),
}

// producerFromPath returns the pod that a file's path names. If the path is in no known layout,
// the file's own name stands for the program.
func producerFromPath(source string) producer {
	source = filepath.ToSlash(SourceName(source))
	for _, pattern := range pathLayouts {
		match := pattern.FindStringSubmatch(source)
		if match == nil {
			continue
		}
		group := func(name string) string {
			if index := pattern.SubexpIndex(name); index >= 0 {
				return match[index]
			}
			return ""
		}
		return producer{namespace: group("namespace"), pod: group("pod"), container: group("container")}
	}
	return producer{program: programFromFileName(source)}
}

// genericFileNames say nothing about the program that wrote the file.
var genericFileNames = []string{"", "stdin", "current", "previous", "log", "logs", "output"}

// programFromFileName returns a file's name without its extensions, a pod's suffix or a number.
func programFromFileName(source string) string {
	fileName := path.Base(strings.ReplaceAll(source, "!", "/"))
	stem, _, _ := strings.Cut(strings.TrimLeft(fileName, "."), ".")
	program := strings.TrimRight(audit.WorkloadOfPod(stem, "", ""), "0123456789_-")
	if slices.Contains(genericFileNames, program) {
		return unnamedProgram
	}
	return program
}
