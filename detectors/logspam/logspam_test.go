package logspam_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/logspam"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, logspam.Detector, gather.FS())
}

const (
	end   = 20 * time.Minute
	often = 3 * time.Second
	noise = `ignoring the annotation "example.com/size" of an unknown kind`
)

func TestWarningThatDrownsTheLog(t *testing.T) {
	gather := synth.NewGather(end)
	for replica := range 2 {
		gather.Replica("shop/proxy", replica).Keep(time.Duration(replica)*time.Second, end, 2*often, synth.Warning, noise)
	}
	f := run(t, gather).One(t)
	expect.Equal(t, "component", f.Component, "shop/proxy")
	expect.Equal(t, "count", f.Count, 401)
	expect.Equal(t, "title", f.Title, "proxy floods its log: ignoring the annotation * of an unknown kind")
	expect.Contains(t, f.Actual, "in 2 replicas", "about 20 a minute", noise)
	expect.Contains(t, f.Fix, "debug level")
}

func TestLineWithNoLevelGoesByItsWords(t *testing.T) {
	gather := synth.NewGather(end)
	for at := time.Duration(0); at < end; at += often {
		gather.Pod("shop/proxy").Print(at, fmt.Sprintf("could not resolve peer %d", at/often)).Print(at, "resolved a peer")
	}
	expect.Equal(t, "template", run(t, gather).One(t).Template, "could not resolve peer *")
}

func TestEachTemplateIsAFinding(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/proxy").Keep(0, end, often, synth.Warning, noise).Keep(0, end, 4*time.Second, synth.Error, "the cache is cold")
	expect.Equal(t, "findings", len(run(t, gather).Findings), 2)
}

func TestLongerMessageIsNotCountedWithIt(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/proxy").Keep(0, end, often, synth.Warning, "the cache is cold").Say(time.Minute, synth.Warning, "the cache is cold again after a restart")
	expect.Equal(t, "count", run(t, gather).One(t).Count, 401)
}

func TestNearMisses(t *testing.T) {
	for name, write := range map[string]func(*synth.Gather, *synth.Log){
		"a burst that ends": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(0, 12*time.Minute, 2*time.Second, synth.Warning, noise)
		},
		"a note at each resync": func(_ *synth.Gather, log *synth.Log) {
			for at := time.Duration(0); at <= end; at += 5 * time.Minute {
				log.Keep(at, at+time.Second, 10*time.Millisecond, synth.Warning, noise)
			}
		},
		"info lines": func(_ *synth.Gather, log *synth.Log) { log.Keep(0, end, often, synth.Info, "failed: "+noise) },
		"debug lines": func(_ *synth.Gather, log *synth.Log) {
			for at := time.Duration(0); at <= end; at += often {
				log.Print(at, `{"level":"debug","msg":"the lookup failed"}`)
			}
		},
		"a rare warning of many replicas": func(g *synth.Gather, _ *synth.Log) {
			for replica := range 40 {
				g.Replica("shop/proxy", replica).Keep(time.Duration(replica)*time.Second, end, time.Minute, synth.Warning, noise)
			}
		},
		"an upgrade": func(g *synth.Gather, log *synth.Log) {
			g.Upgrade(0, end)
			log.Keep(0, end, often, synth.Warning, noise)
		},
		"a stock controller's retries": func(g *synth.Gather, _ *synth.Log) {
			g.Pod("kube-system/kube-controller-manager").Keep(0, end, often, synth.Error, `error syncing "shop/web": no such volume`)
		},
		"the kubelet's retries of a pod": func(g *synth.Gather, _ *synth.Log) {
			g.File("kubelet.log").Keep(0, end, often, synth.Error, `"Error syncing pod, skipping" err="failed to \"StartContainer\" for \"main\" with CrashLoopBackOff" pod="shop/web"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather, gather.Pod("shop/proxy"))
			run(t, gather).Quiet(t)
		})
	}
}
