package throttled_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/throttled"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, throttled.Detector, log.FS("audit.log"))
}

func TestSustainedBesideABurstAndADrain(t *testing.T) {
	log := new(synth.Log).
		Repeat(0, 5*time.Second, 180, synth.Call{User: "ops/drainer", Verb: "create", Resource: "pods/eviction", Namespace: "db", Name: "db-0", Code: 429}).
		Repeat(0, time.Second, 120, synth.Call{User: "ops/burst", Verb: "list", Resource: "pods", Code: 429}).
		Repeat(0, 5*time.Second, 180, synth.Call{User: "ops/early", Verb: "watch", Resource: "pods", Code: 429, Message: "storage is (re)initializing"}).
		Vary(0, 10*time.Second, 45, synth.Call{User: "ops/greedy", Verb: "get", Code: 429}, func(i int, c *synth.Call) {
			c.Resource, c.Name = []string{"secrets", "secrets", "pods"}[i%3], fmt.Sprint("o", i)
		}).
		Call(time.Minute, synth.Call{User: "ops/greedy", Verb: "get", Path: "/apis", Code: 429})
	f := run(t, log).One(t)
	expect.Equal(t, "count", f.Count, 46)
	expect.Contains(t, f.Fix, "Read secrets from an informer", "FlowSchema for system:serviceaccount:ops:greedy")
}
