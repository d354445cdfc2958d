package crashloop_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/crashloop"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, crashloop.Detector, gather.FS())
}

const (
	end       = time.Hour
	badConfig = "the config has no region"
	starting  = "attempting to acquire leader lease shop/operator..."
)

func backingOff(code int, reason, message string) synth.Restarts {
	return synth.Restarts{Count: 14, ExitCode: code, Reason: reason, Message: message, Started: 57 * time.Minute, Finished: 58 * time.Minute, BackingOff: true}
}

func TestFatalErrorsInALog(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Keep(40*time.Minute, end, 4*time.Minute, synth.Fatal, badConfig)
	f := run(t, gather).One(t)
	expect.Equal(t, "component, count and severity", fmt.Sprint(f.Component, " ", f.Count, " ", f.Severity), "shop/operator 6 critical")
	expect.Equal(t, "title", f.Title, "shop/operator keeps crashing: "+badConfig)
	expect.Contains(t, f.Actual, "The container main of shop/operator", "6 exits in 20 min", badConfig)
	expect.Contains(t, f.Fix, "retry inside the process")
}

func TestTwoExitsAtTheLongestBackoff(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Keep(53*time.Minute, end, 5*time.Minute+10*time.Second, synth.Fatal, badConfig)
	expect.Equal(t, "count", run(t, gather).One(t).Count, 2)
}

func TestStartsWithNoExitLogged(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Keep(40*time.Minute, end, 5*time.Minute, synth.Info, starting)
	f := run(t, gather).One(t)
	expect.Contains(t, f.Actual, "5 starts")
	expect.Contains(t, f.Fix, "kubectl logs --previous")
}

func TestPodStatusSaysWhy(t *testing.T) {
	justStarted := backingOff(137, "OOMKilled", "")
	justStarted.BackingOff = false
	for name, test := range map[string]struct {
		status           synth.Restarts
		logged, why, fix string
	}{
		"out of memory":         {backingOff(137, "OOMKilled", ""), "the cache is cold", "OOMKilled", "memory limit"},
		"between two exits":     {justStarted, "", "OOMKilled", "memory limit"},
		"its last error":        {backingOff(1, "Error", ""), badConfig, badConfig, "what that error names"},
		"a termination message": {backingOff(1, "Error", "no licence"), "", "no licence", "what that message names"},
		"a probe":               {backingOff(143, "Error", ""), "", "stopped by a signal", "liveness"},
		"nothing in the input":  {backingOff(1, "Error", ""), "", "the input does not show why", "--previous"},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end).PodManifest("shop/operator", "operator", test.status)
			log := gather.Pod("shop/operator").Say(10*time.Minute, synth.Error, "an error of long ago")
			if test.logged != "" {
				log.Say(test.status.Finished-time.Second, synth.Error, test.logged)
			}
			f := run(t, gather).One(t)
			expect.Equal(t, "title", f.Title, "shop/operator keeps crashing: "+test.why)
			expect.Equal(t, "count", f.Count, 14)
			expect.Contains(t, f.Fix, test.fix)
		})
	}
}

func TestLoopTooLongToKeepSaysSo(t *testing.T) {
	gather := synth.NewGather(12 * time.Hour)
	gather.Pod("shop/operator").Keep(0, 12*time.Hour, 5*time.Minute, synth.Fatal, badConfig)
	expect.Equal(t, "undercounted", run(t, gather).One(t).Undercounted, true)
}

func TestNearMisses(t *testing.T) {
	for name, write := range map[string]func(*synth.Gather, *synth.Log){
		"exits that ended": func(_ *synth.Gather, log *synth.Log) {
			log.Keep(0, 20*time.Minute, 4*time.Minute, synth.Fatal, badConfig)
		},
		"restarts that ended": func(g *synth.Gather, _ *synth.Log) {
			g.PodManifest("shop/operator", "operator", synth.Restarts{Count: 14, ExitCode: 1, Started: 19 * time.Minute, Finished: 20 * time.Minute})
		},
		"two restarts": func(g *synth.Gather, _ *synth.Log) {
			status := backingOff(1, "Error", "")
			status.Count = 2
			g.PodManifest("shop/operator", "operator", status)
		},
		"an upgrade": func(g *synth.Gather, log *synth.Log) {
			g.Upgrade(35*time.Minute, end).PodManifest("shop/operator", "operator", backingOff(1, "Error", ""))
			log.Keep(40*time.Minute, end, 4*time.Minute, synth.Fatal, badConfig)
		},
		"an outage that many share": func(g *synth.Gather, log *synth.Log) {
			g.Unrest(40*time.Minute, end)
			log.Keep(40*time.Minute, end, 4*time.Minute, synth.Fatal, "dial tcp 172.30.0.1:443: connect: connection refused")
		},
		"a new pod for each start": func(g *synth.Gather, _ *synth.Log) {
			for i := range 12 {
				g.Replica("shop/operator", i).Say(time.Duration(i+1)*5*time.Minute, synth.Info, starting)
			}
		},
		"several leases at one start": func(_ *synth.Gather, log *synth.Log) {
			for i := range 6 {
				log.Say(end-time.Duration(i)*time.Minute, synth.Info, fmt.Sprintf("attempting to acquire leader lease shop/shard-%d...", i))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather, gather.Pod("shop/operator"))
			run(t, gather).Quiet(t)
		})
	}
}
