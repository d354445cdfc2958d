package reconcileerror_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/reconcileerror"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, reconcileerror.Detector, gather.FS())
}

const (
	end      = 90 * time.Minute
	conflict = `Operation cannot be fulfilled on widgets.example.com "blue": the object has been modified; please apply your changes to the latest version and try again`
	manager  = "kube-system/kube-controller-manager"
)

var stuck = synth.ReconcileError("shop/blue", "no storage class fits the claim")

func TestErrorUnderBackoff(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").BackOff(0, end, stuck)
	f := run(t, gather).One(t)
	expect.Equal(t, "component", f.Component, "shop/operator")
	expect.Equal(t, "count", f.Count, 23)
	expect.Equal(t, "title", f.Title, "shop/operator keeps failing to reconcile: no storage class fits the claim")
	expect.Contains(t, f.Actual, "on shop/blue", "23 lines")
	expect.Contains(t, f.Fix, "TerminalError")
}

func TestWordingsAndRemedies(t *testing.T) {
	for message, fix := range map[string]string{
		`error syncing "shop/blue": the chart has no values`:                                      "Mend what the error names",
		`WidgetController reconciliation failed: secret "licence" not found`:                      "treat its absence as normal",
		`"shop/blue" failed with : bad template`:                                                  "Mend what the error names",
		synth.ReconcileError("shop/blue", conflict):                                               "Read the object again",
		synth.ReconcileError("shop/blue", "dial tcp 192.0.2.7:5432: connect: connection refused"): "cannot reach",
		synth.ReconcileError("shop/blue", "waiting for the database"):                             "Mend what the error names",
	} {
		t.Run(message, func(t *testing.T) {
			gather := synth.NewGather(end)
			gather.Pod("shop/operator").BackOff(0, end, message)
			expect.Contains(t, run(t, gather).One(t).Fix, fix)
		})
	}
}

func TestEachErrorIsAFindingOfAllReplicas(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Replica("shop/operator", 0).Keep(0, 44*time.Minute, time.Minute, synth.Error, stuck)
	gather.Replica("shop/operator", 1).Keep(45*time.Minute, end, time.Minute, synth.Error, stuck).BackOff(0, end, synth.ReconcileError("shop/blue", "the licence has expired"))
	counts := map[string]int64{}
	for _, f := range run(t, gather).Findings {
		counts[f.Title] = f.Count
	}
	expect.Equal(t, "counts", counts, map[string]int64{
		"shop/operator keeps failing to reconcile: no storage class fits the claim": 91,
		"shop/operator keeps failing to reconcile: the licence has expired":         23,
	})
}

func TestErrorThatOutlastsAnUpgrade(t *testing.T) {
	gather := synth.NewGather(40*time.Minute).Upgrade(0, 20*time.Minute)
	gather.Pod("shop/operator").Keep(time.Minute, 40*time.Minute, time.Minute, synth.Error, stuck)
	expect.Equal(t, "count", run(t, gather).One(t).Count, 40)
}

func TestErrorOfHoursStaysAFindingOnceItStops(t *testing.T) {
	gather := synth.NewGather(6 * time.Hour)
	gather.Pod("shop/operator").BackOff(0, 4*time.Hour, stuck)
	expect.Equal(t, "state", run(t, gather).One(t).State, "ended")
}

func TestStockControllerIsNotBlamed(t *testing.T) {
	quota := func(object string) string {
		return `sync "` + object + `" failed with pods "p" is forbidden: exceeded quota: compute`
	}
	gather := synth.NewGather(end)
	gather.Pod(manager).BackOff(0, end, quota("shop/web-7d9c5b6f4")).Say(time.Minute, synth.Error, quota("shop/web-canary"))
	f := run(t, gather).One(t)
	expect.Equal(t, "component", f.Component, "workload/shop/web")
	expect.Contains(t, f.Fix, "not at fault")
}

func TestAggregatedAPIIsBlamed(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod(manager).Keep(0, end, time.Minute, synth.Error,
		"unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: the server is currently unable to handle the request")
	f := run(t, gather).One(t)
	expect.Equal(t, "component", f.Component, "apiservice/v1beta1.metrics.k8s.io")
	expect.Contains(t, f.Fix, "delete the APIService")
}

func TestNearMisses(t *testing.T) {
	for name, write := range map[string]func(*synth.Gather, *synth.Log){
		"errors that stop":                 func(_ *synth.Gather, log *synth.Log) { log.BackOff(0, 40*time.Minute, stuck) },
		"errors that have only just begun": func(_ *synth.Gather, log *synth.Log) { log.BackOff(end-6*time.Minute, end, stuck) },
		"many objects, each for a moment": func(_ *synth.Gather, log *synth.Log) {
			for i := range 90 {
				at := time.Duration(i) * time.Minute
				log.BackOff(at, at+200*time.Millisecond, synth.ReconcileError(fmt.Sprint("shop/w", i), "no storage class fits the claim"))
			}
		},
		"conflicts that resolve": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(0, end, 2*time.Minute, synth.Error, synth.ReconcileError("shop/blue", conflict))
		},
		"a wait during an upgrade": func(g *synth.Gather, log *synth.Log) {
			g.Upgrade(45*time.Minute, end)
			log.Keep(50*time.Minute, end, time.Minute, synth.Error, synth.ReconcileError("shop/blue", "waiting for the database"))
		},
		"a wait for a rollout": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(70*time.Minute, end, time.Minute, synth.Error, synth.ReconcileError("shop/blue", "deployment is not ready"))
		},
		"an outage that many share": func(g *synth.Gather, log *synth.Log) {
			g.Unrest(45*time.Minute, end)
			log.Keep(45*time.Minute, end, time.Minute, synth.Error, synth.ReconcileError("shop/blue", "dial tcp 172.30.0.1:443: connect: connection refused"))
		},
		"the kubelet's errors about its pods": func(g *synth.Gather, _ *synth.Log) {
			g.File("kubelet.log").Keep(0, end, time.Minute, synth.Error, `Error syncing pod "shop/web": back-off restarting failed container`)
		},
		"a retry at level info": func(_ *synth.Gather, log *synth.Log) { log.Keep(0, end, time.Minute, synth.Info, stuck) },
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather, gather.Pod("shop/operator"))
			run(t, gather).Quiet(t)
		})
	}
}

func TestErrorOnTheLineBelowItsEntry(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").BackOff(0, end, "\"Reconciler error\" err=<\n\tcannot create the machine: no capacity\n\tstatus code: 500\n > name=\"a\"")
	expect.Contains(t, run(t, gather).One(t).Actual, "no capacity")
}
