package invalidrequest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/invalidrequest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func runOn(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, invalidrequest.Detector, gather.FS())
}

const end = 20 * time.Minute

func logged(workload, message string) *synth.Gather {
	gather := synth.NewGather(end)
	gather.Pod(workload).Keep(0, end, time.Minute, synth.Error, message)
	return gather
}

const (
	immutable = `Deployment.apps "web" is invalid: spec.selector: Invalid value: "app": field is immutable`
	noStream  = `ListOptions.meta.k8s.io "" is invalid: sendInitialEvents: Forbidden: sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled`
)

func TestRejectionInAPodLog(t *testing.T) {
	for answer, want := range map[string][2]string{
		immutable: {"requests for deployments that cannot succeed", "cannot change once it is set"},
		"Request entity too large: limit is 3145728": {"requests for an object that cannot succeed", "outgrown the limit"},
	} {
		t.Run(answer, func(t *testing.T) {
			f := runOn(t, logged("shop/operator", "cannot apply: "+answer)).One(t)
			expect.Equal(t, "component", f.Component, "shop/operator")
			expect.Equal(t, "count", f.Count, 21)
			expect.Contains(t, f.Title, want[0])
			expect.Contains(t, f.Actual, answer)
			expect.Contains(t, f.Fix, want[1])
		})
	}
}

func TestRejectionInBothSourcesIsOneFinding(t *testing.T) {
	gather := logged("shop/operator", "cannot apply: "+immutable)
	gather.Audit().Repeat(0, 30*time.Second, 40, call("update", "deployments.apps", "web", 422, immutable))
	expect.Equal(t, "count, which is the audit log's", runOn(t, gather).One(t).Count, 40)
}

func TestNearMissesInAPodLog(t *testing.T) {
	oneOffs := synth.NewGather(end)
	for i := range 21 {
		oneOffs.Pod("shop/operator").Say(time.Duration(i)*time.Minute, synth.Error, strings.Replace(immutable, "web", fmt.Sprint("web", i), 1))
	}
	for name, gather := range map[string]*synth.Gather{
		"one-offs, however many":       oneOffs,
		"a streaming list":             logged("shop/operator", "falling back to a list: "+noStream),
		"what a stock controller logs": logged("kube-system/kube-controller-manager", immutable),
	} {
		t.Run(name, func(t *testing.T) { runOn(t, gather).Quiet(t) })
	}
}

func TestGeneratedNamesInAPodLogCountTogether(t *testing.T) {
	gather := synth.NewGather(end)
	for i := range 21 {
		gather.Pod("shop/operator").Say(time.Duration(i)*time.Minute, synth.Error, fmt.Sprintf(`Pod "worker-x2k4%c" is invalid: spec.containers: Required value`, "bcdfghjklmnpqrstvwxz2"[i]))
	}
	expect.Equal(t, "count", runOn(t, gather).One(t).Count, 21)
}

func TestFallbackFromAStreamingList(t *testing.T) {
	byQuery, byMessage, other := call("watch", "pods", "", 422, ""), call("watch", "services", "", 422, noStream), call("watch", "nodes", "", 422, "")
	byQuery.Query = "watch=true&sendInitialEvents=true"
	unknown := call("watch", "secrets", "", 422, noStream)
	unknown.Annotations = map[string]string{auditsiftv1.QueryAnnotation: auditsiftv1.QueryUnknown}
	log := new(synth.Log).Repeat(0, 30*time.Second, 40, unknown).Repeat(0, 30*time.Second, 40, byQuery).Repeat(0, 30*time.Second, 40, byMessage).Repeat(0, 30*time.Second, 40, other)
	expect.Contains(t, run(t, log).One(t).Title, "requests for nodes that")
}
