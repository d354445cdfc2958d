package decode

import "slices"

// manifestKind says how to read the Kubernetes objects of one kind.
type manifestKind struct {
	kind string
	// apiVersions are the versions in which the kind is served.
	apiVersions []string
	// uniqueKeys are keys that only objects of this kind have. They are optional, and identify
	// the items of a typed list such as a PodList, which do not state their own kind.
	uniqueKeys []string
	// read emits the object's events, if there are any.
	read func(*Decoder, *manifest)
}

const openShiftConfig = "config.openshift.io/v1"

// manifestKinds is the table of the Kubernetes objects that are read, from YAML and JSON alike. An object of any
// other kind gives an event only while it is being deleted, and a Secret never does.
//
// To add a kind, write its reader in a manifest_*.go file, add an entry here, and add a case to manifestKindCases.
// A kind that only has status.conditions can use [readConditions], which is also a short reader to copy.
// A reader must pass free text through redactManifestText.
var manifestKinds = []manifestKind{
	{
		kind: "Event", apiVersions: []string{"v1", "events.k8s.io/v1", "events.k8s.io/v1beta1"},
		uniqueKeys: []string{"involvedObject", "regarding"}, read: readEvent,
	},
	{kind: "Pod", apiVersions: []string{"v1"}, uniqueKeys: []string{"qosClass", "containerStatuses"}, read: readPod},
	{kind: "Namespace", apiVersions: []string{"v1"}, uniqueKeys: []string{"kubernetes.io/metadata.name"}, read: readNamespace},
	{kind: "ClusterOperator", apiVersions: []string{openShiftConfig}, read: readConditions},
	{kind: "ClusterVersion", apiVersions: []string{openShiftConfig}, read: readClusterVersion},
	{kind: "Infrastructure", apiVersions: []string{openShiftConfig}, read: readInfrastructure},
	{kind: "APIRequestCount", apiVersions: []string{"apiserver.openshift.io/v1"}, read: readRequestCounts},
}

// readerOfKind returns the reader for a kind, or nil if the kind is not in manifestKinds.
func readerOfKind(kind string) func(*Decoder, *manifest) {
	for _, known := range manifestKinds {
		if known.kind == kind {
			return known.read
		}
	}
	return nil
}

// isKnownAPIVersion reports whether an apiVersion is empty or anywhere in manifestKinds. It rules out
// a custom resource that has the name of a known kind.
func isKnownAPIVersion(apiVersion string) bool {
	return apiVersion == "" || slices.ContainsFunc(manifestKinds, func(known manifestKind) bool {
		return slices.Contains(known.apiVersions, apiVersion)
	})
}

// kindFromKeys returns the first kind for which hasKey finds one of the uniqueKeys, or "".
func kindFromKeys(hasKey func(key string) bool) string {
	for _, known := range manifestKinds {
		if slices.ContainsFunc(known.uniqueKeys, hasKey) {
			return known.kind
		}
	}
	return ""
}
