package decode

import (
	"fmt"
	"slices"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// manifestKindCases has at least one object for each of manifestKinds. body is the object's YAML after its kind,
// and want is what the Output receives, a line for each event.
var manifestKindCases = []struct{ apiVersion, kind, body, want string }{
	{
		"events.k8s.io/v1", "Event",
		"metadata: {name: web.1}\nnote: it failed\neventTime: '2026-05-12T14:00:00Z'",
		"it failed",
	},
	{
		"v1", "Pod",
		"metadata: {name: web}\nstatus: {containerStatuses: [{name: app, restartCount: 7, state: {terminated: {exitCode: 2, reason: Error}}}]}",
		"Pod web: container app has restartCount 7 and last exited with code 2 (Error)",
	},
	{
		"v1", "Namespace",
		"metadata: {name: old, deletionTimestamp: '2026-05-12T12:00:00Z'}",
		"Namespace old is being deleted since 2026-05-12T12:00:00Z",
	},
	{
		"config.openshift.io/v1", "ClusterOperator",
		"metadata: {name: dns}\nstatus: {conditions: [{type: Degraded, status: 'True', message: no replicas}]}",
		"ClusterOperator dns: Degraded (no replicas)",
	},
	{
		"config.openshift.io/v1", "ClusterVersion",
		"metadata: {name: version}\nspec: {clusterID: c1}\nstatus: {history: [{version: 4.18.1, startedTime: '2026-05-12T12:00:00Z'}]}",
		"cluster c1\nClusterVersion version: 4.18.1 from 2026-05-12T12:00:00Z to now",
	},
	{
		"config.openshift.io/v1", "Infrastructure",
		"metadata: {name: cluster}\nstatus: {infrastructureName: shop}",
		"cluster shop",
	},
	{
		"apiserver.openshift.io/v1", "APIRequestCount",
		"metadata: {name: pods.v1}\n" +
			"status: {currentHour: {byNode: [{byUser: [{username: ann, userAgent: oc, byVerb: [{verb: list, requestCount: 4}]}]}]}}",
		"APIRequestCount pods.v1: list by ann (oc), by hour from the current one back: [4]",
	},
}

func TestManifestKinds(t *testing.T) {
	var firstMatches []int
	for _, c := range manifestKindCases {
		manifest := fmt.Sprintf("apiVersion: %s\nkind: %s\n%s\n", c.apiVersion, c.kind, c.body)
		expect.Equal(t, c.kind, transcribe(t, manifest), c.want)

		firstMatches = append(firstMatches, slices.IndexFunc(manifestKinds, func(known manifestKind) bool { return known.kind == c.kind }))
	}
	expectCaseForEachEntry(t, "manifestKinds", len(manifestKinds), firstMatches)
}
