package webhookfailure_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/webhookfailure"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, webhookfailure.Detector, log.FS("audit.log"))
}

func failing(name, cause string) synth.Call {
	return synth.Call{
		User: "a/b", Verb: "create", Resource: "pods", Namespace: "shop", Code: 500,
		Message: fmt.Sprintf("Internal error occurred: failed calling webhook %q: failed to call webhook: %s", name, cause),
	}
}

func nearMisses() *synth.Log {
	denial := failing("", "")
	denial.Code, denial.Message = 403, `admission webhook "policy.example.com" denied the request: no`
	return new(synth.Log).Repeat(0, 10*time.Second, 90, denial).Repeat(0, time.Second, 150, failing("restarting.example.com", "connection refused"))
}

func TestOneWebhookIsOneFindingWhoeverItBlocks(t *testing.T) {
	log := nearMisses().Vary(0, 30*time.Second, 24, failing("check.example.com", "x509: certificate has expired"), func(i int, c *synth.Call) {
		// A Secret's message is redacted, but for the name of the webhook.
		c.User, c.Resource = fmt.Sprint("team/deployer-", i), []string{"pods", "pods", "secrets"}[i%3]
	})
	f := run(t, log).One(t)
	expect.Equal(t, "who", []string{f.Component, f.Severity}, []string{"webhook/check.example.com", "critical"})
	expect.Equal(t, "count", f.Count, 24)
	expect.Contains(t, f.Fix, "caBundle")
}

func TestFailingOpen(t *testing.T) {
	passed := synth.Call{User: "a/b", Verb: "update", Resource: "pods", Namespace: "shop", Name: "p", Annotations: map[string]string{
		"failed-open.mutation.webhook.admission.k8s.io/round_0_index_1": "inject.example.com",
	}}
	f := run(t, nearMisses().Repeat(0, time.Minute, 12, passed)).One(t)
	expect.Equal(t, "title", f.Title, "Webhook inject.example.com keeps failing, and requests pass unchecked")
	expect.Equal(t, "severity", f.Severity, "warning")
}
