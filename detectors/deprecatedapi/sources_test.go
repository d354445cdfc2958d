package deprecatedapi_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/deprecatedapi"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func runOn(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, deprecatedapi.Detector, gather.FS())
}

const (
	end     = 90 * time.Minute
	warning = "batch/v1beta1 CronJob is deprecated in v1.21+, unavailable in v1.25+; use batch/v1 CronJob"
	// lastOfItsGroup is about a version that discovery still offers as the preferred one.
	lastOfItsGroup = "extensions/v1beta1 Ingress is deprecated in v1.14+, unavailable in v1.22+; use networking.k8s.io/v1 Ingress"
)

func counted(user, verb, removed string) synth.Counted {
	return synth.Counted{API: "cronjobs.v1beta1.batch", Removed: removed, User: user, Verb: verb, Hourly: []int{3, 2}}
}

func TestEverySourceGivesOneFinding(t *testing.T) {
	inLog := func(g *synth.Gather) { g.Pod("shop/operator").Say(time.Minute, synth.Warning, warning) }
	inCounts := func(g *synth.Gather) { g.RequestCounts(counted("shop/operator", "update", "1.25")) }
	inAudit := func(g *synth.Gather) {
		g.Audit().Repeat(0, time.Minute, 3, old("shop/operator", "update", "cronjobs.batch", "1.25"))
	}
	for name, test := range map[string]struct {
		sources []func(*synth.Gather)
		count   int64
		actual  string
	}{
		"a pod log":      {[]func(*synth.Gather){inLog}, 1, "logs the API server's warning"},
		"counts":         {[]func(*synth.Gather){inCounts}, 5, "APIRequestCounts"},
		"both":           {[]func(*synth.Gather){inLog, inCounts}, 5, "APIRequestCounts"},
		"with audit log": {[]func(*synth.Gather){inLog, inCounts, inAudit}, 3, "sends update requests"},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			for _, add := range test.sources {
				add(gather)
			}
			f := runOn(t, gather).One(t)
			expect.Equal(t, "title", f.Title, "shop/operator uses batch/v1beta1 cronjobs, which Kubernetes 1.25 removes")
			expect.Equal(t, "count", f.Count, test.count)
			expect.Contains(t, f.Actual, test.actual)
			expect.Contains(t, f.Fix, "to batch/v1")
		})
	}
}

func TestNearMissesInTheOtherSources(t *testing.T) {
	walkInCounts := func(g *synth.Gather) {
		g.RequestCounts(counted("ops/backup", "list", "1.25"))
		for i := range 30 {
			g.RequestCounts(synth.Counted{API: fmt.Sprintf("kind%d.v1", i), User: "ops/backup", Verb: "list", Hourly: []int{1, 1}})
		}
	}
	for name, write := range map[string]func(*synth.Gather){
		"no removal release": func(g *synth.Gather) {
			g.RequestCounts(counted("shop/operator", "update", "")).Pod("shop/operator").Say(0, synth.Warning, "v1 ComponentStatus is deprecated in v1.19+")
		},
		"the garbage collector": func(g *synth.Gather) {
			g.RequestCounts(counted("kube-system/generic-garbage-collector", "watch", "1.25")).Pod("kube-system/kube-controller-manager").Say(0, synth.Warning, warning)
		},
		"a tool that walks every type": walkInCounts,
		"its warning, beside the counts": func(g *synth.Gather) {
			walkInCounts(g)
			g.Pod("ops/backup").Say(0, synth.Warning, lastOfItsGroup)
		},
		"its warning, beside the audit log": func(g *synth.Gather) {
			*g.Audit() = *walking("ops/backup")
			g.Pod("ops/backup").Say(0, synth.Warning, lastOfItsGroup)
		},
		"its warning, under its pod's name": func(g *synth.Gather) {
			*g.Audit() = *walking("ops/backup")
			g.PodManifest("ops/nightly", "backup", synth.Restarts{}).Pod("ops/nightly").Say(0, synth.Warning, lastOfItsGroup)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather)
			runOn(t, gather).Quiet(t)
		})
	}
}

func TestWatcherOfManyTypesThatChoseAnOldVersion(t *testing.T) {
	gather := synth.NewGather(end)
	*gather.Audit() = *walking("ops/exporter")
	gather.Pod("ops/exporter").Say(0, synth.Warning, warning)
	expect.Equal(t, "component", runOn(t, gather).One(t).Component, "ops/exporter")
}
