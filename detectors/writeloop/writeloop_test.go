package writeloop_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/writeloop"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, writeloop.Detector, log.FS("audit.log"))
}

func update(user, resource, name string) synth.Call {
	return synth.Call{User: user, Verb: "update", Resource: resource, Namespace: "shop", Name: name}
}

func changing(i int, c *synth.Call) { c.ResourceVersion = fmt.Sprint(100 + i) }

func nearMisses() *synth.Log {
	lock, dryRun := update("shop/old", "configmaps", "a1b2.example.com"), update("shop/drift", "services", "web")
	lock.Agent, dryRun.Query = "old/v1 (linux/amd64) kubernetes/x/leader-election", "dryRun=All"
	record := update("shop/older", "endpoints", "provisioner")
	record.Request = `{"metadata":{"annotations":{"control-plane.alpha.kubernetes.io/leader":"{}"}}}`
	log := new(synth.Log).
		Repeat(0, 2*time.Second, 330, update("shop/leader", "leases.coordination.k8s.io", "leader")).
		Repeat(0, 4*time.Second, 165, lock).Repeat(0, 4*time.Second, 165, record).Repeat(0, 4*time.Second, 165, dryRun).
		Repeat(0, 4*time.Second, 165, update("shop/plain", "configmaps", "plain-lock")).
		Repeat(0, 4*time.Second, 165, update("kube-system/job-controller", "jobs.batch/status", "render")).
		Repeat(0, 5*time.Second, 132, synth.Call{User: "system:node:a", Verb: "patch", Resource: "nodes/status", Name: "a"}).
		Vary(0, time.Second, 150, update("shop/rollout", "widgets.example.com/status", "w"), changing)
	for replica := range 3 {
		beat := update("shop/beat", "configmaps", "alive")
		beat.Pod = fmt.Sprint("beat-", replica)
		log.Vary(time.Duration(replica)*time.Second, 10*time.Second, 66, beat, changing)
	}
	resync := update("shop/resync", "services", "api")
	resync.ResourceVersion = "7"
	return log.Repeat(0, 10*time.Minute, 30, resync)
}

func TestRewritesBesideHeartbeatsAndLocks(t *testing.T) {
	f := run(t, nearMisses().Vary(0, 5*time.Second, 120, update("shop/busy", "configmaps", "block-list"), changing)).One(t)
	expect.Equal(t, "title", f.Title, "busy keeps rewriting a ConfigMap")
	expect.Equal(t, "count", f.Count, 120)
	expect.Equal(t, "requests a day", f.Waste.RequestsPerDay, 17000)
}

func TestSlowWritesThatChangeNothing(t *testing.T) {
	for name, vary := range map[string]func(int, *synth.Call){
		"one version": func(_ int, c *synth.Call) { c.ResourceVersion = "7" },
		"one patch":   func(_ int, c *synth.Call) { c.Verb, c.Request = "patch", `{"spec":{"a":1}}` },
		"one body": func(i int, c *synth.Call) {
			c.ResourceVersion, c.Request = fmt.Sprint(i), fmt.Sprintf(`{"metadata":{"resourceVersion":"%d"},"spec":{"a":1}}`, i)
		},
	} {
		t.Run(name, func(t *testing.T) {
			log := new(synth.Log).Vary(0, 2*time.Minute, 8, update("shop/idle", "services", "web"), vary).
				Vary(0, time.Minute, 15, update("shop/beat", "services", "api"), func(i int, c *synth.Call) { c.Request = fmt.Sprintf(`{"at":%d}`, i) })
			expect.Equal(t, "title", run(t, log).One(t).Title, "idle keeps rewriting a Service without a change")
		})
	}
}

func TestAnExcuseHoldsOnlyNearTheNormalPace(t *testing.T) {
	lease := run(t, new(synth.Log).Repeat(0, 400*time.Millisecond, 650, update("shop/leader", "leases.coordination.k8s.io", "l"))).One(t)
	expect.Contains(t, lease.Fix, "RetryPeriod")
	node := run(t, new(synth.Log).Repeat(0, time.Second, 300, synth.Call{User: "system:node:a", Verb: "patch", Resource: "nodes/status", Name: "a"})).One(t)
	expect.Equal(t, "component", node.Component, "kubelet")
}

func TestRepeatedDeleteCollection(t *testing.T) {
	sweep := synth.Call{User: "shop/janitor", Verb: "deletecollection", Resource: "pods", Namespace: "shop", Query: "labelSelector=done"}
	stock := synth.Call{User: "kube-system/namespace-controller", Verb: "deletecollection", Resource: "pods", Namespace: "old"}
	expect.Equal(t, "title", run(t, new(synth.Log).Repeat(0, 30*time.Second, 20, sweep).Repeat(0, 30*time.Second, 20, stock)).One(t).Title, "janitor keeps deleting all pods")
}

func TestLoopThatEndedLongAgoIsStillReported(t *testing.T) {
	call := update("shop/busy", "configmaps", "c")
	log := new(synth.Log).Vary(0, 5*time.Second, 120, call, changing).Vary(10*time.Minute, time.Minute, 120, call, changing)
	expect.Equal(t, "count", run(t, log).One(t).Count, 240)
}

func TestStockProgressThatChangesNothing(t *testing.T) {
	call := update("kube-system/deployment-controller", "deployments.apps/status", "web")
	call.ResourceVersion = "7"
	expect.Contains(t, run(t, new(synth.Log).Repeat(0, 2*time.Second, 270, call)).One(t).Title, "without a change")
}

func TestLockInEndpointsWithoutABody(t *testing.T) {
	renewal := update("shop/provisioner", "endpoints", "example.com-nfs")
	run(t, new(synth.Log).Vary(0, 2*time.Second, 330, renewal, changing)).Quiet(t)

	f := run(t, new(synth.Log).Vary(0, 500*time.Millisecond, 1320, renewal, changing)).One(t)
	expect.Equal(t, "count, far above a lock's pace", f.Count, 1320)

	renewal.Request = `{"subsets":[]}`
	f = run(t, new(synth.Log).Vary(0, 2*time.Second, 330, renewal, changing)).One(t)
	expect.Equal(t, "count, with a body that shows no lock", f.Count, 330)
}
