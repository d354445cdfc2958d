package leaderflapping_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/leaderflapping"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, leaderflapping.Detector, log.FS("audit.log"))
}

const renewals = 90

func renew(log *synth.Log, user string, vary func(int, *synth.Call)) *synth.Log {
	call := synth.Call{User: user, Verb: "update", Resource: "leases.coordination.k8s.io", Namespace: strings.ReplaceAll(user, "/", "-"), Name: "lock"}
	return log.Vary(0, 10*time.Second, renewals, call, vary)
}

func heldBy(holder string) string { return `{"spec":{"holderIdentity":"` + holder + `"}}` }

func nearMisses() *synth.Log {
	log := renew(new(synth.Log), "a/steady", func(i int, c *synth.Call) { c.Request, c.SourceIP = heldBy("one"), fmt.Sprint("10.0.0.", i%2) })
	renew(log, "a/rolled", func(i int, c *synth.Call) { c.Pod = fmt.Sprint("pod-", min(3, i/12)) })
	renew(log, "a/two-levels", func(i int, c *synth.Call) { c.Request = []string{"", heldBy("one")}[i/6%2] })
	return renew(log, "a/mutex", func(i int, c *synth.Call) { c.Request = heldBy([]string{fmt.Sprint("worker-", i), ""}[i%2]) })
}

func TestLeaseKeepsChangingHands(t *testing.T) {
	for name, vary := range map[string]func(int, *synth.Call){
		"restarts of one pod": func(i int, c *synth.Call) { c.Request = heldBy(fmt.Sprint("pod_", i/15)) },
		"without bodies":      func(i int, c *synth.Call) { c.SourceIP = fmt.Sprint("10.0.0.", i/7%2) },
		"within each minute":  func(i int, c *synth.Call) { c.Pod = fmt.Sprint("pod-", i/2%2) },
		"on a ConfigMap": func(i int, c *synth.Call) {
			c.Resource = "configmaps"
			c.Request = fmt.Sprintf(`{"metadata":{"annotations":{"control-plane.alpha.kubernetes.io/leader":"{\"holderIdentity\":\"%d\"}"}}}`, i/6%2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := run(t, renew(nearMisses(), "a/flapping", vary)).One(t)
			expect.Equal(t, "title", f.Title, "flapping keeps losing its leader lease lock")
			expect.Equal(t, "targets", len(f.Targets), 1)
			expect.Equal(t, "count", f.Count, renewals)
		})
	}
}

func TestTwoAccountsShareOneFinding(t *testing.T) {
	log := renew(new(synth.Log), "", func(i int, c *synth.Call) {
		c.User = []string{"a/old", "a/new"}[i/6%2]
		c.Verb, c.Request = "patch", heldBy(c.User)
	})
	expect.Equal(t, "component", run(t, log).One(t).Component, "a/new + a/old")
}
