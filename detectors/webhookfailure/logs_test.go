package webhookfailure_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/webhookfailure"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func runOn(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, webhookfailure.Detector, gather.FS())
}

const (
	end  = 20 * time.Minute
	hook = "policy.example.com"
)

var down = failing(hook, `Post "https://policy.shop.svc:443/check": no endpoints available for service "policy"`)

func TestCallersLogsNameTheWebhook(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Keep(0, end, time.Minute, synth.Error, synth.ReconcileError("shop/blue", down.Message))
	gather.Pod("jobs/runner").Keep(time.Second, end, time.Minute, synth.Error, "cannot start a job: "+down.Message)
	f := runOn(t, gather).One(t)
	expect.Equal(t, "component, count and severity", fmt.Sprint(f.Component, " ", f.Count, " ", f.Severity), "webhook/"+hook+" 41 critical")
	expect.Contains(t, f.Title, "blocks writes")
	expect.Contains(t, f.Actual, "no endpoints available")
	expect.Contains(t, f.Fix, "delete its entry")
}

func TestAPIServersLogSaysWhetherRequestsPass(t *testing.T) {
	failure := strings.TrimPrefix(down.Message, "Internal error occurred: ")
	for policy, title := range map[string]string{"open": "requests pass unchecked", "closed": "blocks writes"} {
		gather := synth.NewGather(end)
		gather.Pod("kube-system/kube-apiserver").Keep(0, end, time.Minute, synth.Warning, "Failed calling webhook, failing "+policy+" "+hook+": "+failure)
		expect.Contains(t, runOn(t, gather).One(t).Title, title)
	}
}

func TestFailureInBothSourcesIsOneFinding(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Keep(0, end, time.Minute, synth.Error, down.Message)
	gather.Audit().Repeat(0, 30*time.Second, 40, down)
	expect.Equal(t, "count, which is the audit log's", runOn(t, gather).One(t).Count, 40)
}

func TestNearMissesInAPodLog(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").
		Keep(0, end, time.Minute, synth.Error, `admission webhook "`+hook+`" denied the request: no`).
		Keep(end-4*time.Minute, end, 5*time.Second, synth.Error, down.Message)
	runOn(t, gather).Quiet(t)
}
