package watchleak_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/watchleak"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, watchleak.Detector, log.FS("audit.log"))
}

func open(user string) synth.Call {
	return synth.Call{User: user, Verb: "watch", Resource: "pods", Stage: "ResponseStarted"}
}

func closed(user string) synth.Call { return synth.Call{User: user, Verb: "watch", Resource: "pods"} }

func nearMisses() *synth.Log {
	log := new(synth.Log).
		Vary(0, 10*time.Second, 90, open("a/replicas"), func(i int, c *synth.Call) { c.SourceIP = fmt.Sprint("10.0.0.", i) }).
		Vary(0, 10*time.Second, 90, open("a/tenants"), func(i int, c *synth.Call) { c.Namespace = fmt.Sprint("n", i) }).
		Repeat(0, 10*time.Second, 400, open("a/churning")).Repeat(9*time.Second, 10*time.Second, 400, closed("a/churning")).
		Repeat(0, 6*time.Minute, 20, open("a/ends-not-logged")).
		Repeat(0, time.Millisecond, 20, open("a/informers"))
	for informer := range 20 {
		every := 5*time.Minute + time.Duration(informer)*14*time.Second
		log.Repeat(every, every, 8, closed("a/informers")).Repeat(every+time.Second, every, 8, open("a/informers"))
	}
	return log
}

func TestLeakBesideReplicasAndInformers(t *testing.T) {
	f := run(t, nearMisses().Repeat(0, time.Minute, 12, open("a/leaky"))).One(t)
	expect.Equal(t, "title", f.Title, "leaky leaks watches on pods")
	expect.Equal(t, "count", f.Count, 12)
}

func TestLeakedWatchesThatExpire(t *testing.T) {
	log := new(synth.Log).Repeat(0, 20*time.Second, 240, open("a/leaky")).Repeat(7*time.Minute, 20*time.Second, 219, closed("a/leaky"))
	expect.Equal(t, "count", run(t, log).One(t).Count, 240)
}

func TestBlindWithoutTheStartOfWatches(t *testing.T) {
	expect.Contains(t, run(t, new(synth.Log).Call(0, closed("a/b"))).BlindSpots, "omitStages")
}

func TestWatchesWithAnUnknownQueryMayDiffer(t *testing.T) {
	log := new(synth.Log)
	for i := range 90 {
		log.CloudLogging(time.Duration(i)*10*time.Second, open("shop/operator"))
	}
	result := run(t, log)
	result.Quiet(t)
	expect.Contains(t, result.BlindSpots, "distribution=gke", "query string")
}
