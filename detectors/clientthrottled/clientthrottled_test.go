package clientthrottled_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/clientthrottled"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, clientthrottled.Detector, gather.FS())
}

const (
	end       = 30 * time.Minute
	often     = 20 * time.Second
	secret    = "/api/v1/namespaces/shop/secrets/licence"
	discovery = "/apis/batch/v1?timeout=32s"
	manager   = "kube-system/kube-controller-manager"
)

func waited(wait, path string) string {
	return "Waited for " + wait + " due to client-side throttling, not priority and fairness, request: GET:https://172.30.0.1:443" + path
}

func TestWaitsThatGoOn(t *testing.T) {
	for name, word := range map[string]func(wait, path string) string{
		"as a sentence": waited,
		"in old releases": func(wait, path string) string {
			return "Throttling request took " + wait + ", request: GET:https://172.30.0.1:443" + path
		},
		"as fields": func(wait, path string) string {
			return fmt.Sprintf(`"Waited before sending request" delay=%q reason="client-side throttling, not priority and fairness" verb="GET" URL=%q`, wait, "https://172.30.0.1:443"+path)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			gather.Pod("shop/operator").
				Keep(0, end, often, synth.Info, word("1.19s", secret)).
				Keep(time.Second, end, 10*time.Minute, synth.Info, word("1m0.5s", "/api/v1/namespaces/shop/pods")).
				Keep(2*time.Second, end, 10*time.Minute, synth.Info, word("750ms", "/api/v1/namespaces/shop/pods")).
				Keep(3*time.Second, end, time.Minute, synth.Info, word("80.5ms", secret))
			f := run(t, gather).One(t)
			expect.Equal(t, "component", f.Component, "shop/operator")
			expect.Equal(t, "count, without the short waits", f.Count, 97)
			expect.Contains(t, f.Title, "own client's rate limiter")
			expect.Contains(t, f.Actual, "Most are for GET "+secret+" and GET /api/v1/namespaces/shop/pods")
			expect.Contains(t, f.Fix, "informer's cache")
		})
	}
}

func TestDiscoveryInEachReconcile(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Keep(0, end, often, synth.Info, waited("2s", discovery))
	expect.Contains(t, run(t, gather).One(t).Fix, "one discovery client")
}

func TestStockControllersDiscoveryIsNotCounted(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod(manager).Keep(0, end, often, synth.Info, waited("2s", secret)).Keep(time.Second, end, often, synth.Info, waited("2s", discovery))
	expect.Equal(t, "count", run(t, gather).One(t).Count, 91)
}

func TestWaitsOfHoursStayAFindingOnceTheyStop(t *testing.T) {
	gather := synth.NewGather(6 * time.Hour)
	gather.Pod("shop/operator").Keep(0, 4*time.Hour, time.Minute, synth.Info, waited("2s", secret))
	expect.Equal(t, "state", run(t, gather).One(t).State, "ended")
}

func TestNearMisses(t *testing.T) {
	for name, write := range map[string]func(*synth.Gather, *synth.Log){
		"discovery as each pod starts": func(g *synth.Gather, _ *synth.Log) {
			for i := range 30 {
				at := time.Duration(i) * time.Minute
				g.Replica("shop/operator", i).Keep(at, at+often, 10*time.Second, synth.Info, waited("2s", discovery))
			}
		},
		"a burst": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(end-8*time.Minute, end, 10*time.Second, synth.Info, waited("2s", secret))
		},
		"waits that stop": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(0, 18*time.Minute, often, synth.Info, waited("2s", secret))
		},
		"a burst at each resync, for hours": func(_ *synth.Gather, log *synth.Log) {
			for at := time.Duration(0); at <= 5*time.Hour; at += 10 * time.Minute {
				log.Keep(at, at+2*time.Minute, often, synth.Info, waited("2s", secret))
			}
		},
		"short waits": func(_ *synth.Gather, log *synth.Log) { log.Keep(0, end, often, synth.Info, waited("190ms", secret)) },
		"a stock controller's discovery": func(g *synth.Gather, _ *synth.Log) {
			g.Pod(manager).Keep(0, end, often, synth.Info, waited("2s", discovery))
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather, gather.Pod("shop/operator"))
			run(t, gather).Quiet(t)
		})
	}
}
