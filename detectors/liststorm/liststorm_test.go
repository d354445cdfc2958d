package liststorm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/liststorm"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, liststorm.Detector, log.FS("audit.log"))
}

func list(user, resource, namespace, query string) synth.Call {
	return synth.Call{User: user, Verb: "list", Resource: resource, Namespace: namespace, Query: query}
}

func replicas(i int, c *synth.Call) { c.SourceIP = fmt.Sprintf("10.1.%d.%d", i/200, i%200) }

func nearMisses() *synth.Log {
	const often = 10 * time.Second
	watch := synth.Call{User: "net/agent", Verb: "watch", Resource: "services", Stage: "ResponseStarted"}
	return new(synth.Log).
		Vary(0, time.Second, 300, list("net/proxy", "services", "", "limit=500&resourceVersion=0"), replicas).
		Vary(0, time.Second, 300, list("net/agent", "services", "", ""), replicas).Vary(time.Second, time.Second, 300, watch, replicas).
		Vary(0, 5*time.Second, 150, list("ops/backup", "secrets", "", ""), func(i int, c *synth.Call) { c.Query = fmt.Sprint("limit=500&continue=", i) }).
		Vary(0, 5*time.Second, 150, list("ops/backup", "pods", "", ""), func(i int, c *synth.Call) { c.Namespace = fmt.Sprint("n", i) }).
		Vary(0, time.Minute, 15, list("ops/cron", "nodes", "", ""), replicas).
		Repeat(0, often, 90, list("ops/probe", "namespaces", "", "limit=1")).
		Repeat(0, often, 90, list("ops/scaler", "pods.metrics.k8s.io", "shop", "")).
		Repeat(0, time.Minute, 15, list("ops/modest", "pods", "shop", "labelSelector=a")).
		Repeat(0, 2*time.Second, 90, list("ops/waiter", "pods", "shop", ""))
}

func TestPollingIsSummedOverReplicas(t *testing.T) {
	log := nearMisses().Vary(0, 20*time.Second, 40, list("ops/poller", "pods", "shop", "labelSelector=app%3Dweb"), func(i int, c *synth.Call) { replicas(i%3, c) })
	f := run(t, log).One(t)
	expect.Equal(t, "count", f.Count, 40)
	expect.Contains(t, f.Actual, "summed over 3 replicas", "are unpaged and uncached.")
	expect.Lacks(t, f.Fix, "selector")
}

func TestWholeClusterOnceAMinute(t *testing.T) {
	f := run(t, new(synth.Log).Repeat(0, time.Minute, 14, list("ops/poller", "secrets", "", "limit=500&resourceVersion=0"))).One(t)
	expect.Contains(t, f.Actual, "are unfiltered.")
}

func TestHerd(t *testing.T) {
	f := run(t, new(synth.Log).Vary(0, 200*time.Millisecond, 400, list("ops/exporter", "pods", "", ""), replicas)).One(t)
	expect.Equal(t, "title", f.Title, "A herd of exporter replicas lists pods all at once")
	expect.Contains(t, f.Actual, "unfiltered, unpaged and uncached")
}

func TestEveryNamespaceEveryMinute(t *testing.T) {
	log := new(synth.Log).Vary(0, 6*time.Second, 140, list("ops/poller", "secrets", "", ""), func(i int, c *synth.Call) { c.Namespace = fmt.Sprint("n", i%10) })
	expect.Equal(t, "count", run(t, log).One(t).Count, 140)
}

func TestProbeFarAboveItsPace(t *testing.T) {
	expect.Equal(t, "count", run(t, new(synth.Log).Repeat(0, 400*time.Millisecond, 1300, list("ops/probe", "pods", "", "limit=1"))).One(t).Count, 1300)
}
