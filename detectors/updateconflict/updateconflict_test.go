package updateconflict_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/updateconflict"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, updateconflict.Detector, log.FS("audit.log"))
}

func update(user, name string, code int) synth.Call {
	return synth.Call{User: user, Verb: "update", Resource: "deployments.apps", Namespace: "shop", Name: name, Code: code}
}

func TestStaleCopyBesideConflictsThatResolve(t *testing.T) {
	log := new(synth.Log).
		Repeat(0, 10*time.Second, 90, update("shop/careful", "web", 409)).
		Repeat(time.Second, 10*time.Second, 90, update("shop/careful", "web", 200)).
		Vary(0, 5*time.Second, 180, update("shop/many", "", 409), func(i int, c *synth.Call) { c.Name = fmt.Sprint("d", i) }).
		Repeat(0, time.Second, 20, update("shop/burst", "web", 409)).
		Repeat(2*time.Second, time.Minute, 14, update("shop/stale", "web", 409))
	f := run(t, log).One(t)
	expect.Equal(t, "title", f.Title, "stale keeps failing to update a Deployment because of a conflict")
	expect.Equal(t, "count", f.Count, 14)
	expect.Contains(t, f.Fix, "stale copy")
}

func TestApplyConflictNamesTheOtherManager(t *testing.T) {
	call := update("shop/applier", "web", 409)
	call.Verb, call.Message = "patch", `Apply failed with 1 conflict: conflict with "helm": .spec.replicas`
	f := run(t, new(synth.Log).Repeat(0, 20*time.Second, 20, call)).One(t)
	expect.Contains(t, f.Actual, `"helm": .spec.replicas`)
	expect.Contains(t, f.Fix, "field manager")
}
