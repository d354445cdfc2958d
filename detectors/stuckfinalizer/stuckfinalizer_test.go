package stuckfinalizer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/stuckfinalizer"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, stuckfinalizer.Detector, gather.FS())
}

const (
	end     = time.Hour
	cleanUp = "example.com/clean-up"

	heldByFinalizer = `[{"type":"NamespaceContentRemaining","status":"True","message":"Some resources are remaining: widgets.example.com has 2 resource instances"},` +
		`{"type":"NamespaceFinalizersRemaining","status":"True","message":"Some content in the namespace has finalizers remaining: ` + cleanUp + ` in 2 resource instances"}]`
	heldByAPI = `[{"type":"NamespaceDeletionDiscoveryFailure","status":"True","message":"Discovery failed for some groups, 1 failing: ` +
		`unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: the server is currently unable to handle the request"}]`
)

func deleted(kind, name, finalizer string, due time.Duration) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":%q,"metadata":{"namespace":"shop","name":%q,"deletionTimestamp":%q,"finalizers":[%q]},"spec":{}}`, kind, name, synth.Stamp(due), finalizer)
}

func namespace(conditions string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"old","deletionTimestamp":%q},"spec":{},"status":{"conditions":%s}}`, synth.Stamp(0), conditions)
}

func request(verb, resource, body string) synth.Call {
	return synth.Call{User: "kube-system/namespace-controller", Verb: verb, Resource: resource, Name: "old", Request: body}
}

// retry has the namespace controller look at the namespace once a minute.
func retry(g *synth.Gather, minutes int) *synth.Log {
	return g.Audit().Repeat(0, time.Minute, minutes, request("get", "namespaces", ""))
}

func TestObjectsAreReportedByTheirFinalizer(t *testing.T) {
	gather := synth.NewGather(end).Manifest(deleted("Widget", "blue", cleanUp, 30*time.Minute)).Manifest(deleted("Widget", "red", cleanUp, 0))
	f := run(t, gather).One(t)
	expect.Equal(t, "component", f.Component, "finalizer/"+cleanUp)
	expect.Equal(t, "count", f.Count, 2)
	expect.Equal(t, "title", f.Title, "The finalizer "+cleanUp+" keeps a Widget from being deleted")
	expect.Contains(t, f.Actual, "Widget shop/red and Widget shop/blue, after 1 h")
	expect.Contains(t, f.Fix, "controller behind "+cleanUp)
}

func TestNamespaceNamesWhatHoldsIt(t *testing.T) {
	for name, show := range map[string]func(g *synth.Gather, conditions string){
		"in a manifest": func(g *synth.Gather, conditions string) { g.Manifest(namespace(conditions)) },
		"in an audit log": func(g *synth.Gather, conditions string) {
			retry(g, 60).Call(time.Second, request("update", "namespaces/status", namespace(conditions)))
		},
		"in both": func(g *synth.Gather, conditions string) {
			retry(g.Manifest(namespace(conditions)), 60).Call(time.Second, request("update", "namespaces/status", namespace(conditions)))
		},
	} {
		for _, test := range []struct{ conditions, component, actual string }{
			{heldByFinalizer, "finalizer/" + cleanUp, "What remains in old is widgets.example.com"},
			{heldByAPI, "apiservice/v1beta1.metrics.k8s.io", "cannot be emptied"},
		} {
			t.Run(name+" "+test.component, func(t *testing.T) {
				gather := synth.NewGather(end)
				show(gather, test.conditions)
				f := run(t, gather).One(t)
				expect.Equal(t, "component", f.Component, test.component)
				expect.Equal(t, "count", f.Count, 1)
				expect.Contains(t, f.Actual, "Namespace old", test.actual)
				expect.Lacks(t, f.Title+f.Actual+f.Fix, "namespace-controller")
			})
		}
	}
}

func TestAuditLogWithoutBodiesNamesNoFinalizer(t *testing.T) {
	gather := synth.NewGather(end)
	retry(gather, 60)
	f := run(t, gather).One(t)
	expect.Equal(t, "component and severity", f.Component+" "+f.Severity, "finalizer/unknown info")
	expect.Contains(t, f.Fix, "kubectl get namespace old")
}

func TestVolumeProtectionIsNotToBeRemoved(t *testing.T) {
	gather := synth.NewGather(end).Manifest(deleted("PersistentVolumeClaim", "data", "kubernetes.io/pvc-protection", 0))
	expect.Contains(t, run(t, gather).One(t).Fix, "do not remove the finalizer")
}

func TestNearMisses(t *testing.T) {
	for name, write := range map[string]func(*synth.Gather){
		"a deletion of a few minutes": func(g *synth.Gather) { g.Manifest(deleted("Widget", "blue", cleanUp, end-5*time.Minute)) },
		"a namespace that is gone in minutes": func(g *synth.Gather) {
			retry(g, 4).Call(time.Second, request("update", "namespaces/status", namespace(heldByFinalizer)))
		},
		"a namespace that is finalized at last": func(g *synth.Gather) { retry(g, 30).Call(30*time.Minute, request("update", "namespaces/finalize", "")) },
		"a name that is deleted again and again": func(g *synth.Gather) {
			retry(g, 60).Repeat(time.Second, 3*time.Minute, 20, request("update", "namespaces/finalize", ""))
		},
		"a pod's grace period": func(g *synth.Gather) {
			g.Manifest(strings.Replace(deleted("Pod", "db", cleanUp, end+time.Hour), `"finalizers"`, `"deletionGracePeriodSeconds":7200,"finalizers"`, 1))
		},
		"an owner that waits for its dependents": func(g *synth.Gather) { g.Manifest(deleted("Widget", "blue", "foregroundDeletion", 0)) },
		"another reader of a namespace": func(g *synth.Gather) {
			g.Audit().Repeat(0, time.Minute, 60, synth.Call{User: "shop/operator", Verb: "get", Resource: "namespaces", Name: "old"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather)
			run(t, gather).Quiet(t)
		})
	}
}
