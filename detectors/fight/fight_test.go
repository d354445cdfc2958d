package fight_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/fight"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, fight.Detector, log.FS("audit.log"))
}

// write sets a body in which %d is the request's number.
func write(log *synth.Log, from, every time.Duration, user, verb, resource, name, body string) {
	call := synth.Call{User: user, Verb: verb, Resource: resource, Namespace: "shop", Name: name}
	log.Vary(from, every, int(10*time.Minute/every), call, func(i int, c *synth.Call) {
		c.ResourceVersion, c.Request = fmt.Sprint(i, user), strings.ReplaceAll(body, "%d", fmt.Sprint(i))
	})
}

func nearMisses() *synth.Log {
	const often, second = 5 * time.Second, time.Second
	log := new(synth.Log)
	write(log, 0, often, "a/spec", "update", "widgets.example.com", "w", "")
	write(log, second, often, "a/status", "update", "widgets.example.com/status", "w", "")
	write(log, 0, often, "a/one", "update", "leases.coordination.k8s.io", "l", "")
	write(log, second, often, "a/two", "update", "leases.coordination.k8s.io", "l", "")
	write(log, 0, often, "a/one", "patch", "services", "own-fields", `{"metadata":{"annotations":{"one":"%d"}}}`)
	write(log, second, often, "a/two", "patch", "services", "own-fields", `{"metadata":{"annotations":{"two":"yes"}}}`)
	write(log, 0, often, "a/one", "update", "services", "passed-on", `{"spec":{"one":%d,"two":%d,"port":80}}`)
	write(log, second, often, "a/two", "update", "services", "passed-on", `{"spec":{"one":%d,"two":1%d,"port":80}}`)
	write(log, 0, 30*second, "a/one", "patch", "services", "own-timers", "")
	write(log, 11*second, 30*second, "a/two", "patch", "services", "own-timers", "")
	write(log, 0, 30*second, "system:node:a", "patch", "nodes/status", "a", "")
	write(log, second, 30*second, "a/problem-detector", "patch", "nodes/status", "a", "")
	rollout := synth.Call{User: "a/deployer", Verb: "patch", Resource: "deployments.apps", Namespace: "shop", Name: "rolling"}
	log.Repeat(0, often, 24, rollout)
	rollout.User = "kube-system/deployment-controller"
	return log.Repeat(second, often, 24, rollout)
}

func TestFightNamesBothAndTheField(t *testing.T) {
	log := nearMisses()
	write(log, 0, 30*time.Second, "ops/gitops", "update", "deployments.apps", "web",
		`{"metadata":{"resourceVersion":"%d"},"spec":{"replicas":2,"paused":false},"status":{"replicas":7}}`)
	write(log, 12*time.Second, 30*time.Second, "kube-system/horizontal-pod-autoscaler", "update", "deployments.apps/scale", "web", `{"kind":"Scale","spec":{"replicas":1%d}}`)
	f := run(t, log).One(t)
	expect.Equal(t, "component", f.Component, "kube-system/horizontal-pod-autoscaler + ops/gitops")
	expect.Equal(t, "count", f.Count, 40)
	expect.Contains(t, f.Actual, "They disagree on spec.replicas.", "ops/gitops sets it to 2")
}

func TestFieldsOfEachKindOfBody(t *testing.T) {
	const sidecar = `{"spec":{"containers":[{"name":"app","image":"app:1"},{"name":"proxy","image":"private"}]}}`
	for field, writes := range map[string][4]string{
		"spec.containers[proxy].image":  {"update", sidecar, "update", `{"spec":{"containers":[{"name":"app","image":"app:1"}]}}`},
		"spec.containers[app].image":    {"update", sidecar, "patch", `{"spec":{"$setElementOrder/containers":[],"containers":[{"name":"app","image":"app:2"}]}}`},
		"metadata.labels.example.com/a": {"patch", `{"metadata":{"labels":{"example.com/a":"private"}}}`, "patch", `[{"op":"remove","path":"/metadata/labels/example.com~1a"}]`},
	} {
		t.Run(field, func(t *testing.T) {
			log := new(synth.Log)
			write(log, 0, 20*time.Second, "a/one", writes[0], "pods", "p", writes[1])
			write(log, 9*time.Second, 20*time.Second, "a/two", writes[2], "pods", "p", writes[3])
			f := run(t, log).One(t)
			expect.Contains(t, f.Fix, field)
			expect.Lacks(t, f, "private")
		})
	}
}

func TestFightWithoutBodies(t *testing.T) {
	for name, pace := range map[string][2]time.Duration{"fast": {4 * time.Second, 2 * time.Second}, "slow but in answer": {time.Minute, 300 * time.Millisecond}} {
		t.Run(name, func(t *testing.T) {
			log := new(synth.Log)
			write(log, 0, pace[0], "a/one", "update", "secrets", "ca", "")
			write(log, pace[1], pace[0], "a/two", "patch", "secrets", "ca", "")
			f := run(t, log).One(t)
			expect.Equal(t, "title", f.Title, "one and two keep undoing each other on a Secret")
			expect.Contains(t, f.Fix, "does not show which field")
		})
	}
}

func TestWritesThatChangeNothingUndoNothing(t *testing.T) {
	call := synth.Call{User: "a/one", Verb: "update", Resource: "secrets", Namespace: "shop", Name: "s", ResourceVersion: "7"}
	log := new(synth.Log).Repeat(0, 5*time.Second, 120, call)
	call.User = "a/two"
	run(t, log.Repeat(time.Second, 5*time.Second, 120, call)).Quiet(t)
}

func TestQuotaUsageIsSharedByDesign(t *testing.T) {
	log := new(synth.Log)
	write(log, 0, 2*time.Second, "system:apiserver", "update", "resourcequotas/status", "q", `{"status":{"used":{"pods":11}}}`)
	write(log, time.Second, 2*time.Second, "kube-system/resourcequota-controller", "update", "resourcequotas/status", "q", `{"status":{"used":{"pods":10}}}`)
	write(log, 0, time.Minute, "kube-system/horizontal-pod-autoscaler", "update", "deployments.apps/scale", "web", "")
	write(log, 25*time.Second, time.Minute, "a/annotator", "patch", "deployments.apps", "web", "")
	run(t, log).Quiet(t)
}

func TestThreeWhoEachPatchAFreshValueAreOneFinding(t *testing.T) {
	log := new(synth.Log)
	for i, user := range []string{"a/one", "a/two", "a/three"} {
		write(log, time.Duration(i)*time.Second, 30*time.Second, user, "patch", "services", "s", `{"spec":{"ca":"`+user+`%d"}}`)
	}
	f := run(t, log).One(t)
	expect.Equal(t, "component", f.Component, "a/one + a/three + a/two")
	expect.Equal(t, "count", f.Count, 60)
}
