package informerfailing_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/informerfailing"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, informerfailing.Detector, gather.FS())
}

const (
	end     = 45 * time.Minute
	often   = 45 * time.Second
	badType = "json: cannot unmarshal string into Go struct field WidgetSpec.size of type int"
	refused = `Get "https://172.30.0.1:443/apis/example.com/v1/widgets": dial tcp 172.30.0.1:443: connect: connection refused`
)

func failed(reason string) string {
	return "k8s.io/client-go/informers/factory.go:160: Failed to watch *v1.Widget: failed to list *v1.Widget: " + reason
}

func TestEveryWordingIsOneProblem(t *testing.T) {
	for name, message := range map[string]string{
		"the reflector's warning": "factory.go:160: failed to list *v1.Widget: " + badType,
		"its error":               failed(badType),
		"an unhandled error":      fmt.Sprintf(`"Unhandled Error" err=%q logger="UnhandledError"`, failed(badType)),
		"as fields":               fmt.Sprintf(`"Failed to watch" err=%q logger="UnhandledError" reflector="factory.go:160" type="*v1.Widget"`, "failed to list *v1.Widget: "+badType),
		"with fields from JSON":   "Failed to watch error=failed to list *v1.Widget: " + badType + " reflector=factory.go:160 type=*v1.Widget",
		"with no other field":     fmt.Sprintf(`"Unhandled Error" err=%q`, failed(badType)),
		"with other fields":       fmt.Sprintf(`"Failed to watch" err=%q type="*v1.Widget"`, "failed to list *v1.Widget: "+badType),
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			gather.Pod("shop/operator").Keep(0, end, often, synth.Error, message)
			f := run(t, gather).One(t)
			expect.Equal(t, "component", f.Component, "shop/operator")
			expect.Equal(t, "count", f.Count, 61)
			expect.Equal(t, "template", f.Template, badType)
			expect.Contains(t, f.Title, "operator cannot list or watch *v1.Widget")
			expect.Contains(t, f.Actual, "stale cache")
			expect.Contains(t, f.Fix, "does not fit the client's type")
		})
	}
}

func TestRemedyFitsTheReason(t *testing.T) {
	for reason, fix := range map[string]string{
		"conversion webhook for example.com/v1, Kind=Widget failed: no endpoints":          "conversion webhook",
		"tls: failed to verify certificate: x509: certificate signed by unknown authority": "CA bundle",
		"Timeout: Too large resource version: 900, current: 7":                             "etcd restore",
		"the server is currently unable to handle the request":                             "APIService",
		refused: "network policy",
	} {
		t.Run(fix, func(t *testing.T) {
			gather := synth.NewGather(end)
			gather.Pod("shop/operator").Keep(0, end, often, synth.Error, failed(reason))
			expect.Contains(t, run(t, gather).One(t).Fix, fix)
		})
	}
}

func TestTitleNamesTheBusiestType(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Keep(0, end, often, synth.Error, failed(badType)).Say(end, synth.Error, "failed to list *v1.Anvil: "+badType)
	expect.Contains(t, run(t, gather).One(t).Title, "*v1.Widget")
}

func TestFailureOfHoursStaysAFindingOnceItStops(t *testing.T) {
	gather := synth.NewGather(6 * time.Hour)
	gather.Pod("shop/operator").Keep(0, 4*time.Hour, time.Minute, synth.Error, failed(badType))
	expect.Equal(t, "state", run(t, gather).One(t).State, "ended")
}

func TestNearMisses(t *testing.T) {
	throughout := func(reason string) func(*synth.Gather, *synth.Log) {
		return func(_ *synth.Gather, log *synth.Log) { log.Keep(0, end, often, synth.Error, failed(reason)) }
	}
	for name, write := range map[string]func(*synth.Gather, *synth.Log){
		"a restart of the API server": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(end-12*time.Minute, end, often, synth.Error, failed(refused))
		},
		"an outage that many share": func(g *synth.Gather, log *synth.Log) {
			throughout(refused)(g.Unrest(0, end), log)
		},
		"failures that stop": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(0, 20*time.Minute, often, synth.Error, failed(badType))
		},
		"failures that a retry mends":     func(_ *synth.Gather, log *synth.Log) { log.Keep(0, end, 5*time.Minute, synth.Error, failed(badType)) },
		"the fallback of streaming lists": throughout(`ListOptions.meta.k8s.io "" is invalid: sendInitialEvents: Forbidden: sendInitialEvents is forbidden for watch`),
		"a refusal":                       throughout(`widgets.example.com is forbidden: User "system:serviceaccount:shop:operator" cannot list resource "widgets" in API group "example.com" at the cluster scope`),
		"a dead token":                    throughout("Unauthorized"),
		"an API that is not served":       throughout("the server could not find the requested resource"),
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather, gather.Pod("shop/operator"))
			run(t, gather).Quiet(t)
		})
	}
}
