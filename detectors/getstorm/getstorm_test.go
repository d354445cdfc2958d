package getstorm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/getstorm"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, getstorm.Detector, log.FS("audit.log"))
}

func get(user, resource, name string) synth.Call {
	return synth.Call{User: user, Verb: "get", Resource: resource, Namespace: "shop", Name: name}
}

func names(different int) func(int, *synth.Call) {
	return func(i int, c *synth.Call) { c.Name = fmt.Sprint("o", i%different) }
}

func discover(log *synth.Log, user string, every time.Duration, count int) *synth.Log {
	for group := range 12 {
		log.Repeat(time.Duration(group)*time.Millisecond, every, count, synth.Call{User: user, Verb: "get", Path: fmt.Sprintf("/apis/g%d/v1", group)})
	}
	return log
}

func nearMisses() *synth.Log {
	renewal := get("shop/old", "endpoints", "provisioner")
	renewal.Verb, renewal.Request = "update", `{"metadata":{"annotations":{"control-plane.alpha.kubernetes.io/leader":"{}"}}}`
	log := new(synth.Log).
		Vary(0, 700*time.Millisecond, 800, get("shop/leader", "leases.coordination.k8s.io", "l"), func(i int, c *synth.Call) { c.Pod = fmt.Sprint("p", i%3) }).
		Repeat(0, 2*time.Second, 280, get("shop/old", "endpoints", "provisioner")).Repeat(time.Second, 2*time.Second, 280, renewal).
		Repeat(0, 2*time.Second, 280, synth.Call{User: "ops/probe", Verb: "get", Path: "/readyz"}).
		Repeat(0, 5*time.Second, 120, synth.Call{User: "ops/probe", Verb: "get", Path: "/api"}).
		Repeat(0, 2*time.Second, 150, get("ops/waiter", "deployments.apps", "web")).
		Vary(0, time.Second, 560, get("ops/backup", "secrets", ""), names(560))
	discover(log, "kube-system/generic-garbage-collector", 30*time.Second, 20)
	return discover(log, "shop/starting", time.Second, 10)
}

func TestOneObjectAmongOtherReads(t *testing.T) {
	log := nearMisses().Repeat(0, 3*time.Second, 200, get("shop/poller", "configmaps", "flags")).
		Vary(0, 20*time.Second, 30, get("shop/poller", "configmaps", ""), names(10))
	f := run(t, log).One(t)
	expect.Equal(t, "title", f.Title, "poller keeps reading a ConfigMap instead of caching")
	expect.Equal(t, "count", f.Count, 200)
}

func TestManyObjects(t *testing.T) {
	f := run(t, new(synth.Log).Vary(0, time.Second, 560, get("shop/sync", "secrets", ""), names(25))).One(t)
	expect.Equal(t, "count", f.Count, 560)
	expect.Contains(t, f.Actual, "25 different secrets")
}

func TestOneObjectAndThenManyCountsEachRequestOnce(t *testing.T) {
	log := new(synth.Log).Repeat(0, 5*time.Second, 720, get("shop/sync", "secrets", "hot")).
		Vary(time.Hour, time.Second, 900, get("shop/sync", "secrets", ""), names(25))
	run(t, log).One(t)
}

func TestDiscovery(t *testing.T) {
	expect.Equal(t, "count", run(t, discover(new(synth.Log), "shop/mapper", 20*time.Second, 30)).One(t).Count, 360)
	stock := synth.Call{User: "kube-system/generic-garbage-collector", Verb: "get", Path: "/apis"}
	expect.Contains(t, run(t, new(synth.Log).Repeat(0, time.Second, 560, stock)).One(t).Title, "API discovery")
}

func TestLeaseFarAboveItsPace(t *testing.T) {
	f := run(t, new(synth.Log).Repeat(0, 400*time.Millisecond, 650, get("shop/leader", "leases.coordination.k8s.io", "l"))).One(t)
	expect.Contains(t, f.Fix, "RetryPeriod")
}
