package leaselost_test

import (
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/leaselost"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, leaselost.Detector, gather.FS())
}

const end = 3 * time.Hour

var moments = []time.Duration{20 * time.Minute, 80 * time.Minute, 140 * time.Minute}

// lose logs one loss in the two lines that client-go and its caller give it.
func lose(log *synth.Log, at time.Duration) {
	log.Say(at, synth.Info, "failed to renew lease shop/leader: context deadline exceeded").Say(at+time.Second, synth.Fatal, "leader election lost")
}

func TestLossesDaysApart(t *testing.T) {
	gather := synth.NewGather(0)
	for day := range 3 {
		lose(gather.Replica("shop/operator", day), time.Duration(day)*24*time.Hour)
	}
	gather.Pod("quiet/ticker").Keep(50*time.Hour, 51*time.Hour, time.Minute, synth.Info, "all is well")
	f := run(t, gather).One(t)
	expect.Equal(t, "component", f.Component, "shop/operator")
	expect.Equal(t, "count", f.Count, 3)
	expect.Equal(t, "title", f.Title, "shop/operator keeps losing its leader lease")
	expect.Contains(t, f.Actual, "3 times", "context deadline exceeded")
	expect.Contains(t, f.Fix, "RenewDeadline")
}

func TestTwoLossesInOnePod(t *testing.T) {
	gather := synth.NewGather(end)
	for _, at := range moments[:2] {
		lose(gather.Pod("shop/operator"), at)
	}
	expect.Equal(t, "count", run(t, gather).One(t).Count, 2)
}

// controller-runtime logs whole seconds, so the stop that follows a loss can seem to come before it.
func TestStopThatFollowsALoss(t *testing.T) {
	gather := synth.NewGather(end)
	for _, at := range moments {
		log := gather.Pod("shop/operator")
		log.Line(at, "I"+log.At(at).Format("0102 15:04:05")+".400000       1 main.go:1] failed to renew lease shop/leader: context deadline exceeded")
		log.Line(at, synth.Stamp(at)+"\tINFO\tStopping and waiting for non leader election runnables")
	}
	expect.Equal(t, "count", run(t, gather).One(t).Count, 3)
}

func TestNearMisses(t *testing.T) {
	for name, write := range map[string]func(g *synth.Gather, i int, at time.Duration){
		"one loss": func(g *synth.Gather, i int, at time.Duration) {
			if i == 0 {
				lose(g.Pod("shop/operator"), at)
			}
		},
		"one loss in each of two pods": func(g *synth.Gather, i int, at time.Duration) {
			if i < 2 {
				lose(g.Replica("shop/operator", i), at)
			}
		},
		"losses that two others share": func(g *synth.Gather, _ int, at time.Duration) {
			for i, workload := range []string{"shop/operator", "dns/operator", "storage/operator"} {
				lose(g.Pod(workload), at+time.Duration(i)*50*time.Second)
			}
		},
		"outages": func(g *synth.Gather, _ int, at time.Duration) {
			lose(g.Unrest(at-time.Minute, at).Pod("shop/operator"), at)
		},
		"upgrades": func(g *synth.Gather, _ int, at time.Duration) {
			lose(g.Upgrade(at-10*time.Minute, at+10*time.Minute).Pod("shop/operator"), at)
		},
		"a signal to stop": func(g *synth.Gather, _ int, at time.Duration) {
			lose(g.Pod("shop/operator").Say(at-2*time.Second, synth.Info, "Received SIGTERM, shutting down"), at)
		},
		"a signal to stop, in a log of whole seconds": func(g *synth.Gather, _ int, at time.Duration) {
			g.Pod("shop/operator").Say(at, synth.Info, "Received SIGTERM, shutting down").Say(at, synth.Error, "leader election lost")
		},
		"a renewal that was called off": func(g *synth.Gather, _ int, at time.Duration) {
			g.Pod("shop/operator").Say(at, synth.Info, "failed to renew lease shop/leader: context canceled").Say(at+time.Second, synth.Error, "leader election lost")
		},
		"a renewal that was called off, in a log of whole seconds": func(g *synth.Gather, _ int, at time.Duration) {
			g.Pod("shop/operator").Say(at, synth.Info, "failed to renew lease shop/leader: context canceled").Say(at, synth.Error, "election lost")
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			for i, at := range moments {
				write(gather, i, at)
			}
			run(t, gather).Quiet(t)
		})
	}
}
