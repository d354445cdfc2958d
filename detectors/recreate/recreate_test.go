package recreate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/recreate"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, recreate.Detector, log.FS("audit.log"))
}

func cycle(log *synth.Log, deleter, creator, resource string, vary func(int, *synth.Call)) *synth.Log {
	call := synth.Call{User: deleter, Verb: "delete", Resource: resource, Namespace: "shop", Name: "web"}
	log.Vary(0, time.Minute, 12, call, vary)
	call.User, call.Verb = creator, "create"
	return log.Vary(time.Second, time.Minute, 12, call, vary)
}

func same(int, *synth.Call) {}

func nearMisses() *synth.Log {
	log := cycle(new(synth.Log), "ci/runner", "ci/runner", "jobs.batch", func(i int, c *synth.Call) { c.Name = fmt.Sprint("job-", i) })
	cycle(log, "ci/cron", "ci/cron", "configmaps", func(i int, c *synth.Call) { c.Pod = fmt.Sprint("run-", i) })
	cycle(log, "ci/check", "ci/check", "secrets", func(_ int, c *synth.Call) { c.Query = "dryRun=All" })
	return cycle(log, "kube-system/endpoint-controller", "kube-system/endpoint-controller", "endpoints", same)
}

func TestWhoIsBlamed(t *testing.T) {
	const collector, statefulSets = "kube-system/generic-garbage-collector", "kube-system/statefulset-controller"
	for _, c := range []struct{ deleter, creator, resource, blamed, fix string }{
		{"a/one", "a/one", "services", "a/one", "its own object"},
		{collector, "a/one", "services", "a/one", "ownerReferences"},
		{"a/reaper", statefulSets, "pods", "a/reaper", "Decide which"},
		{"a/two", "a/one", "services", "a/one + a/two", "Decide which"},
		{statefulSets, statefulSets, "pods", statefulSets, "its own object"},
	} {
		t.Run(c.deleter+" "+c.creator, func(t *testing.T) {
			f := run(t, cycle(nearMisses(), c.deleter, c.creator, c.resource, same)).One(t)
			expect.Equal(t, "component", f.Component, c.blamed)
			expect.Equal(t, "count", f.Count, 24)
			expect.Contains(t, f.Fix, c.fix)
		})
	}
}
