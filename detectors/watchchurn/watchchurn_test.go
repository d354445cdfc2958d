package watchchurn_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/watchchurn"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, watchchurn.Detector, log.FS("audit.log"))
}

func watch(user, query string, lasted time.Duration) synth.Call {
	return synth.Call{User: user, Verb: "watch", Resource: "pods", Query: query, Lasted: lasted}
}

func nearMisses() *synth.Log {
	mounted, refused := watch("system:node:a", "timeoutSeconds=400", 8*time.Second), watch("a/refused", "", 0)
	mounted.Name, refused.Code = "kube-root-ca.crt", 403
	return new(synth.Log).
		Repeat(0, time.Minute, 20, watch("a/short-by-choice", "timeoutSeconds=60", time.Minute)).
		Repeat(0, time.Minute, 20, watch("a/no-timeout", "", time.Minute)).
		Repeat(0, time.Second, 30, watch("a/restarted", "timeoutSeconds=400", 40*time.Second)).
		Repeat(0, 5*time.Minute, 20, watch("a/crashing", "timeoutSeconds=400", 2*time.Second)).
		Repeat(0, 30*time.Second, 40, mounted).Repeat(0, 10*time.Second, 90, refused).
		Vary(0, 20*time.Second, 50, watch("a/job", "", time.Second), func(i int, c *synth.Call) { c.Pod = fmt.Sprint("p", i) }).
		Vary(0, 20*time.Second, 50, watch("a/waiter", "", time.Second), func(i int, c *synth.Call) { c.Query = fmt.Sprint("labelSelector=job%3D", i) })
}

func TestEachCauseGetsItsFix(t *testing.T) {
	for fix, call := range map[string]synth.Call{
		"410 Gone":       watch("a/b", "watch=true", 30*time.Millisecond),
		"after about 60": watch("a/b", "timeoutSeconds=420&watch=true", time.Minute),
		"of 300 to 600":  watch("a/b", "timeoutSeconds=2", 2*time.Second),
	} {
		t.Run(fix, func(t *testing.T) {
			f := run(t, nearMisses().Repeat(0, time.Minute, 12, call)).One(t)
			expect.Equal(t, "count", f.Count, 12)
			expect.Contains(t, f.Fix, fix)
		})
	}
}
