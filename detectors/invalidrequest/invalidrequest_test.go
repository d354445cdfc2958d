package invalidrequest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/invalidrequest"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, invalidrequest.Detector, log.FS("audit.log"))
}

func call(verb, resource, name string, code int, message string) synth.Call {
	return synth.Call{User: "shop/operator", Verb: verb, Resource: resource, Namespace: "shop", Name: name, Code: code, Message: message}
}

func nearMisses() *synth.Log {
	dryRun := call("patch", "services", "web", 422, "")
	dryRun.Query = "dryRun=All"
	return new(synth.Log).
		Vary(0, 10*time.Second, 90, call("update", "pods", "", 422, ""), func(i int, c *synth.Call) { c.Name = fmt.Sprint("p", i) }).
		Repeat(0, 10*time.Second, 90, dryRun).
		Repeat(0, 10*time.Second, 90, call("get", "pods/log", "web", 400, "container is waiting to start")).
		Repeat(0, 10*time.Second, 90, call("list", "pods", "", 500, "etcdserver: leader changed"))
}

func TestEachCauseGetsItsFix(t *testing.T) {
	for fix, fault := range map[string]synth.Call{
		"cannot change":             call("update", "statefulsets.apps", "db", 422, "spec.selector: field is immutable"),
		"outgrown":                  call("update", "widgets.example.com/status", "w", 413, ""),
		"keep that data elsewhere":  call("update", "secrets", "big", 500, "etcdserver: request is too large"),
		"merge patch":               call("patch", "widgets.example.com", "w", 415, ""),
		"without a resourceVersion": call("list", "services", "", 504, "Timeout: Too large resource version: 9, current: 7"),
	} {
		t.Run(fix, func(t *testing.T) {
			f := run(t, nearMisses().Repeat(0, time.Minute, 12, fault)).One(t)
			expect.Equal(t, "count", f.Count, 12)
			expect.Contains(t, f.Fix, fix)
		})
	}
}

func TestCreatesUnderGeneratedNamesCountTogether(t *testing.T) {
	log := new(synth.Log).Vary(0, 30*time.Second, 20, call("create", "jobs.batch", "", 422, ""), func(i int, c *synth.Call) { c.Name = fmt.Sprint("nightly-sync-", 2900+i, "-x") })
	expect.Equal(t, "target", finding.Object(run(t, log).One(t).Targets[0]), "jobs.batch shop/nightly-sync-*")
}
