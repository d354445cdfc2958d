package servererrors_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/servererrors"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, servererrors.Detector, log.FS("audit.log"))
}

func failed(resource string, code int, message string) synth.Call {
	return synth.Call{User: "a/b", Verb: "list", Resource: resource, Code: code, Message: message}
}

func nearMisses() *synth.Log {
	const often = 10 * time.Second
	return new(synth.Log).
		Repeat(0, often, 90, synth.Call{User: "system:anonymous", Verb: "get", Path: "/readyz", Code: 500}).
		Repeat(0, often, 90, failed("services", 504, "Timeout: Too large resource version: 9, current: 7")).
		Repeat(0, often, 90, failed("secrets", 500, `Internal error occurred: failed calling webhook "w.example.com": EOF`)).
		Repeat(0, often, 90, failed("services/proxy", 503, "")).
		Repeat(0, time.Second, 180, failed("routes.route.example.com", 503, ""))
}

func TestAggregatedAPIIsOneFindingForAllClients(t *testing.T) {
	log := nearMisses().
		Vary(0, time.Minute, 8, failed("pods.metrics.k8s.io", 503, ""), func(i int, c *synth.Call) { c.User = fmt.Sprint("a/client-", i) }).
		Repeat(0, time.Minute, 8, synth.Call{User: "a/gc", Verb: "get", Path: "/apis/metrics.k8s.io/v1", Code: 503})
	f := run(t, log).One(t)
	expect.Equal(t, "component", f.Component, "apiservice/v1.metrics.k8s.io")
	expect.Equal(t, "count", f.Count, 16)
}

func TestEtcdTroubleIsTheAPIServers(t *testing.T) {
	const slow = "etcdserver: request timed out"
	log := new(synth.Log).Repeat(0, 30*time.Second, 20, failed("widgets.example.com", 500, slow)).Repeat(0, 30*time.Second, 20, failed("leases.coordination.k8s.io", 500, slow))
	f := run(t, log).One(t)
	expect.Equal(t, "component", f.Component, "kube-apiserver")
	expect.Contains(t, f.Fix, "disk latency")
}

func TestTimeOutsAreNotACustomResourcesFault(t *testing.T) {
	log := new(synth.Log).Repeat(0, 30*time.Second, 20, failed("widgets.example.com", 504, "Timeout")).Repeat(0, 30*time.Second, 20, failed("pods", 504, "Timeout"))
	expect.Equal(t, "component", run(t, log).One(t).Component, "kube-apiserver")
}

func TestTrickleAmongManySuccesses(t *testing.T) {
	run(t, new(synth.Log).Repeat(0, 40*time.Second, 20, failed("pods", 500, "")).Repeat(0, time.Second/2, 1600, failed("pods", 200, ""))).Quiet(t)
}

func TestFallbackFromAStreamingList(t *testing.T) {
	call := failed("pods", 500, "a watch stream was requested by the client but the required storage feature is disabled")
	call.Verb, call.Query = "watch", "watch=true&sendInitialEvents=true"
	run(t, new(synth.Log).Repeat(0, 10*time.Second, 90, call)).Quiet(t)
}
