package builtin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// Programs beyond client-go and controller-runtime have their own words, for faults and for health.
func TestWhatOtherProgramsWrite(t *testing.T) {
	const end, workload = time.Hour, "shop/app"
	keep := func(every time.Duration, level synth.Level, message string) func(*synth.Gather) {
		return func(g *synth.Gather) { g.Pod(workload).Keep(0, end, every, level, message) }
	}
	keepPrinting := func(text string) func(*synth.Gather) {
		return func(g *synth.Gather) {
			for at := time.Duration(0); at <= end; at += 4 * time.Second {
				g.Pod(workload).Print(at, text)
			}
		}
	}
	// diesWith has a log with no times at all, as kubectl cluster-info dump gives of a program that never gets to its logger.
	diesWith := func(code int, text string) func(*synth.Gather) {
		return func(g *synth.Gather) {
			g.Pod(workload).Line(0, text)
			g.PodManifest(workload, "default", synth.Restarts{Count: 40, ExitCode: code, Reason: "Error", Started: end - time.Minute, Finished: end - time.Minute, BackingOff: true})
		}
	}
	for name, c := range map[string]struct {
		write func(*synth.Gather)
		// want is the one finding's severity, detector and component, and says is in its description.
		want, says string
	}{
		"a queue of its own": {keep(time.Minute, synth.Error, `"re-queuing item due to error processing" err="no such zone" key="shop/www"`), "warning reconcile-error-loop shop/app", "on shop/www"},
		"a kind with no CRD": {keep(10*time.Second, synth.Error, `no matches for kind "Widget" in version "example.com/v1"`), "warning not-found-loop shop/app", "Widget"},
		"an autoscaler with no requests": {func(g *synth.Gather) {
			g.Pod("kube-system/kube-controller-manager").Keep(0, end, 5*time.Second, synth.Error,
				"failed to compute desired number of replicas based on listed metrics for Deployment/shop/web: missing request for cpu")
		}, "warning reconcile-error-loop workload/shop/web", "missing request"},
		"objects named like words": {func(g *synth.Gather) {
			for i, object := range []string{"billing", "search"} {
				g.Pod(workload).BackOff(time.Duration(i)*time.Minute, end, synth.ReconcileError("shop/"+object, "no key for the database "+object+": denied"))
			}
		}, "warning reconcile-error-loop shop/app", "shop/billing and shop/search"},
		"beside a pod on local time": {func(g *synth.Gather) {
			g.Pod(workload).BackOff(0, end, synth.ReconcileError("shop/a", "the disk is full"))
			g.Pod("shop/java").Line(end, synth.Start.Add(end+8*time.Hour).Format(time.DateTime)+" INFO served")
		}, "warning reconcile-error-loop shop/app", "the disk is full"},
		"a panic with no time":  {diesWith(2, "panic: no config\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:9 +0x25"), "critical panic shop/app", "40 restarts"},
		"an uncaught exception": {diesWith(1, "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'URL'"), "critical crash-loop shop/app", "KeyError: 'URL'"},
		"a wrong flag":          {diesWith(1, "Error: unknown flag: --old\nUsage:\n  app [flags]"), "critical crash-loop shop/app", "unknown flag: --old"},
		"exits for want of a right": {func(g *synth.Gather) {
			g.Pod(workload).Keep(0, end, 30*time.Second, synth.Error,
				`Failed to watch *v1.Pod: failed to list *v1.Pod: pods is forbidden: User "system:serviceaccount:shop:robot" cannot list resource "pods" in API group "" at the cluster scope`)
			g.Pod(workload).Keep(2*time.Minute, end, 7*time.Minute, synth.Error, `"problem running manager" err="failed to wait for pod caches to sync"`)
		}, "warning forbidden-loop shop/robot", "cannot list"},

		"the word panic":               {write: keep(time.Minute, synth.Info, "panic recovery is enabled")},
		"a tool's fatal error":         {write: func(g *synth.Gather) { g.Pod(workload).Print(0, "fatal error: the key does not exist") }},
		"a summary with no failure":    {write: keepPrinting("batch done: 25 ok, 0 failed")},
		"an info line about a failure": {write: keepPrinting("worker - INFO - retrying failed jobs")},
		"single failures at odd times": {write: func(g *synth.Gather) {
			for _, minute := range []int{2, 7, 20, 24, 41, 47, 58} {
				g.Pod(workload).Say(time.Duration(minute)*time.Minute, synth.Error, synth.ReconcileError("shop/repo", "the server answered 502"))
			}
		}},
		"many objects that each settle": {write: func(g *synth.Gather) {
			for i := range 18 {
				for j, change := range []string{"False to True", "True to False"} {
					g.Pod(workload).Say(time.Duration(3*i+j)*time.Minute, synth.Info, fmt.Sprintf(`"Progressing changed from %s" name="db%d"`, change, i))
				}
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			c.write(gather)
			var got []string
			for _, f := range scanGather(t, gather, "").Findings {
				got = append(got, f.Severity+" "+f.Detector+" "+f.Component)
				expect.Contains(t, f.Actual, c.says)
			}
			expect.Equal(t, "findings", strings.Join(got, "; "), c.want)
		})
	}
}
