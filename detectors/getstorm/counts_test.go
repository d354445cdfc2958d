package getstorm_test

import (
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/getstorm"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func runOn(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, getstorm.Detector, gather.FS())
}

// end is half-way through the third hour.
const end = 150 * time.Minute

func counted(user, api string, hourly ...int) synth.Counted {
	return synth.Counted{API: api, User: user, Verb: "get", Hourly: hourly}
}

func TestPaceInRequestCounts(t *testing.T) {
	gather := synth.NewGather(end).
		RequestCounts(counted("shop/operator", "pods.v1", 10, 4200, 2100)).
		RequestCounts(counted("shop/operator", "secrets.v1", 10, 7800, 3900))
	f := runOn(t, gather).One(t)
	expect.Equal(t, "component", f.Component, "shop/operator")
	expect.Equal(t, "count", f.Count, 18020)
	expect.Contains(t, f.Title, "keeps reading secrets and pods instead of caching")
	expect.Contains(t, f.Actual, "about 200 a minute", "do not say which objects")
	expect.Contains(t, f.Fix, "informer's cache")
}

func TestReadsInBothSourcesAreOneFinding(t *testing.T) {
	gather := synth.NewGather(end).RequestCounts(counted("shop/operator", "secrets.v1", 7800, 7800, 3900))
	gather.Audit().Repeat(end-10*time.Minute, 2*time.Second, 300, get("shop/operator", "secrets", "licence"))
	expect.Equal(t, "count, which is the audit log's", runOn(t, gather).One(t).Count, 300)
}

func TestNearMissesInRequestCounts(t *testing.T) {
	for name, counts := range map[string]synth.Counted{
		"a burst in one hour": counted("shop/operator", "secrets.v1", 10, 10, 50000),
		"reads that stopped":  counted("shop/operator", "secrets.v1", 50000, 50000, 10),
		"a modest pace":       counted("shop/operator", "secrets.v1", 3000, 3000, 1500),
		"leader election":     counted("shop/operator", "leases.v1.coordination.k8s.io", 5400, 5400, 2700),
		"metrics":             counted("shop/operator", "pods.v1beta1.metrics.k8s.io", 7800, 7800, 3900),
		"a stock controller":  counted("kube-system/generic-garbage-collector", "secrets.v1", 7800, 7800, 3900),
		"the kubelet":         counted("system:node:a", "secrets.v1", 7800, 7800, 3900),
	} {
		t.Run(name, func(t *testing.T) { runOn(t, synth.NewGather(end).RequestCounts(counts)).Quiet(t) })
	}
}

func TestLockInEndpointsWithoutABody(t *testing.T) {
	read := get("shop/provisioner", "endpoints", "example.com-nfs")
	renewal := read
	renewal.Verb = "update"
	run(t, new(synth.Log).Repeat(0, 2*time.Second, 330, read).Repeat(time.Second, 2*time.Second, 330, renewal)).Quiet(t)
}
