package deprecatedapi_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/deprecatedapi"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, deprecatedapi.Detector, log.FS("audit.log"))
}

func old(user, verb, resource, release string) synth.Call {
	call := synth.Call{User: user, Verb: verb, Resource: resource, Version: "v1beta1", Annotations: map[string]string{"k8s.io/deprecated": "true"}}
	if release != "" {
		call.Annotations["k8s.io/removed-release"] = release
	}
	return call
}

func walking(user string) *synth.Log {
	return new(synth.Log).Call(0, old(user, "list", "cronjobs.batch", "1.25")).
		Vary(time.Second, time.Second, 40, synth.Call{User: user, Verb: "list"}, func(i int, c *synth.Call) { c.Resource = fmt.Sprint("kind", i) })
}

func TestOneRequestIsEnough(t *testing.T) {
	log := walking("ops/backup").
		Call(0, old("kube-system/generic-garbage-collector", "watch", "cronjobs.batch", "1.25")).
		Call(0, old("ops/reader", "get", "componentstatuses", "")).
		Call(0, old("shop/operator", "watch", "cronjobs.batch", "1.25")).
		Call(0, old("shop/operator", "create", "ingresses.extensions", "1.22"))
	f := run(t, log).One(t)
	expect.Equal(t, "title", f.Title, "shop/operator uses extensions/v1beta1 ingresses, which Kubernetes 1.22 removes")
	expect.Contains(t, f.Fix, "to networking.k8s.io/v1 before 1.22.", "to batch/v1")
}

func TestWalkingExcusesNoWrite(t *testing.T) {
	f := run(t, walking("ops/gitops").Call(time.Minute, old("ops/gitops", "patch", "cronjobs.batch", "1.25"))).One(t)
	expect.Equal(t, "targets", f.Targets, []*detectors.Target{{Verb: "patch", ApiGroup: "batch", ApiVersion: "v1beta1", Resource: "cronjobs", Code: 200, Count: 1}})
}
