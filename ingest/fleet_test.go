package ingest_test

import (
	"strings"
	"testing"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func clusterVersion(id, version string) string {
	return "---\napiVersion: config.openshift.io/v1\nkind: ClusterVersion\nspec:\n  clusterID: " + id + "\nstatus:\n  desired:\n    version: " + version + "\n"
}

func mustGather(root, name, platform, version string) map[string]string {
	resources := root + "cluster-scoped-resources/config.openshift.io/"
	return map[string]string{
		root + "audit_logs/audit.log":              sample(3) + serverCall("system:apiserver", "v1.26.5+abc"),
		root + "namespaces/a/core/pods.yaml":       "apiVersion: v1\nkind: PodList\nitems: []\n",
		resources + "clusterversions/version.yaml": clusterVersion("id-"+name, version),
		resources + "infrastructures.yaml": "apiVersion: config.openshift.io/v1\nitems:\n- apiVersion: config.openshift.io/v1\n  kind: Infrastructure\n" +
			"  status:\n    infrastructureName: " + name + "\n    platformStatus: {type: " + platform + "}\nkind: InfrastructureList\n",
	}
}

func serverCall(user, version string) string {
	return new(synth.Log).Call(0, synth.Call{User: user, Agent: "kube-apiserver/" + version + " (linux/amd64)", Verb: "get", Path: "/version"}).String()
}

func TestClustersAndLabelsAreFound(t *testing.T) {
	fleet := mustGather("a/gather/", "east-x1", "AWS", "4.13.8")
	fleet["a/audit-only/audit.log"] = sample(5)
	fleet["b.tar.gz"] = gzipped(tarred(t, mustGather("image/", "west-y2", "GCP", "4.14.1")))
	mixed := mustGather("ocp/", "east-x1", "AWS", "4.13.8")
	mixed["eks/events.json"] = `{"events":[{"logStreamName":"kube-apiserver-audit-1","message":` + quoted(sample(1)) + "}]}"
	entry := func(project string) string { return gkeEntry(project, "core.v1.pods.list", "core/v1/pods", "") + "\n" }
	for name, c := range map[string]struct {
		files   map[string]string
		options ingest.Options
		want    map[string]string
	}{
		"must-gathers with the same events in them": {fleet, ingest.Options{}, map[string]string{
			"east-x1": "6 map[distribution:openshift kubernetes:1.26.5 platform:aws version:4.13.8]",
			"west-y2": "4 map[distribution:openshift kubernetes:1.26.5 platform:gcp version:4.14.1]",
		}},
		"flags override": {mustGather("", "east-x1", "AWS", "4.13.8"), ingest.Options{Cluster: "mine", Labels: map[string]string{"platform": "lab"}}, map[string]string{
			"mine": "4 map[distribution:openshift kubernetes:1.26.5 platform:lab version:4.13.8]",
		}},
		"an EKS export beside a must-gather": {mixed, ingest.Options{}, map[string]string{
			"": "1 map[distribution:eks platform:aws]", "east-x1": "4 map[distribution:openshift kubernetes:1.26.5 platform:aws version:4.13.8]",
		}},
		"manifests as JSON": {map[string]string{"audit.log": sample(1), "clusterversion.json": `{"kind":"List","items":[{"apiVersion":"config.openshift.io/v1",` +
			`"kind":"ClusterVersion","spec":{"clusterID":"abc"},"status":{"history":[{"version":"4.15.0"}]}}]}`}, ingest.Options{}, map[string]string{
			"abc": "1 map[distribution:openshift version:4.15.0]",
		}},
		"EKS clusters in one file": {map[string]string{"x": subscriptionRecord("one", sample(2)) + subscriptionRecord("two", sample(3))}, ingest.Options{}, map[string]string{
			"one": "2 map[distribution:eks platform:aws]", "two": "3 map[distribution:eks platform:aws]",
		}},
		"GKE namesakes": {map[string]string{"x": entry("dev") + entry("prod")}, ingest.Options{}, map[string]string{
			"dev/eu-1/shop": "1 map[distribution:gke platform:gcp region:eu-1]", "prod/eu-1/shop": "1 map[distribution:gke platform:gcp region:eu-1]",
		}},
		"AKS": {map[string]string{"x": `{"resourceId":"/SUBSCRIPTIONS/S/RESOURCEGROUPS/G/PROVIDERS/M/MANAGEDCLUSTERS/SHOP","properties":{"log":` + quoted(sample(1)) + "}}"},
			ingest.Options{}, map[string]string{"shop": "1 map[distribution:aks platform:azure]"}},
		"the API server's own agent, and no impostor's": {map[string]string{"x": serverCall("system:apiserver", "v1.30.2-eks-1a") + serverCall("eve", "v1.99.0")},
			ingest.Options{}, map[string]string{"": "2 map[distribution:eks kubernetes:1.30.2 platform:aws version:1.30.2]"}},
		"API servers of one cluster": {map[string]string{"a/audit.log": sample(2), "b/audit.log": sample(3)}, ingest.Options{}, map[string]string{"": "3 map[]"}},
		"the same as a fleet": {map[string]string{"a/audit.log": sample(2), "b/audit.log": sample(3), "README": "notes"}, ingest.Options{Fleet: true},
			map[string]string{"a": "2 map[]", "b": "3 map[]"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "clusters", play(t, c.options, folderWith(t, c.files)).clusters, c.want)
		})
	}
}

func TestArchiveOfAFleetsFolder(t *testing.T) {
	archive := tarred(t, map[string]string{"./fleet/a/audit.log": sample(2), "./fleet/b/audit.log": sample(3)})
	got := play(t, ingest.Options{Fleet: true}, folderWith(t, map[string]string{"x.tar": archive})+"/x.tar")
	expect.Equal(t, "clusters", got.clusters, map[string]string{"a": "2 map[]", "b": "3 map[]"})
}

func TestOtherKindsOfFileAreNamedAndTheRestRead(t *testing.T) {
	got := play(t, ingest.Options{}, folderWith(t, map[string]string{
		"audit.log": sample(2), "host.log": strings.Repeat("type=SYSCALL msg=audit(1.2:3): arch=c000003e\n", 4),
		"tool": "\x7fELF\x02\x01", "old.7z": "7z\xbc\xaf\x27\x1c..", "pods.yaml": "apiVersion: v1\nkind: Pod\n",
	}))
	expect.Equal(t, "requests", got.input.Requests, 2)
	expect.Equal(t, "skipped", got.input.Skipped, map[string]int64{"linux-auditd": 4, "binary-file": 1, "unsupported-archive": 1, "manifest": 1})
	expect.Contains(t, got.notes, "Linux auditd log", "host.log:1", "a binary file", "tool", "old.7z", "pods.yaml")
}
