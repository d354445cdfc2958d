package liststorm_test

import (
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/liststorm"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func runOn(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, liststorm.Detector, gather.FS())
}

// end is half-way through the third hour.
const end = 150 * time.Minute

func counted(user, api string, hourly ...int) synth.Counted {
	return synth.Counted{API: api, User: user, Verb: "list", Hourly: hourly}
}

func TestPaceInRequestCounts(t *testing.T) {
	f := runOn(t, synth.NewGather(end).RequestCounts(counted("shop/operator", "pods.v1", 10, 1800, 900))).One(t)
	expect.Equal(t, "component", f.Component, "shop/operator")
	expect.Equal(t, "count", f.Count, 2710)
	expect.Contains(t, f.Title, "keeps listing pods instead of watching")
	expect.Contains(t, f.Actual, "about 30 a minute", "do not say whether the lists are filtered")
	expect.Contains(t, f.Fix, "informer's cache")
}

func TestListsInBothSourcesAreOneFinding(t *testing.T) {
	gather := synth.NewGather(end).RequestCounts(counted("shop/operator", "pods.v1", 1800, 1800, 900))
	gather.Audit().Repeat(end-10*time.Minute, 2*time.Second, 300, list("shop/operator", "pods", "", ""))
	expect.Equal(t, "count, which is the audit log's", runOn(t, gather).One(t).Count, 300)
}

func TestNearMissesInRequestCounts(t *testing.T) {
	for name, counts := range map[string]synth.Counted{
		"informers that start": counted("shop/operator", "pods.v1", 10, 10, 5000),
		"lists that stopped":   counted("shop/operator", "pods.v1", 5000, 5000, 10),
		"a modest pace":        counted("shop/operator", "pods.v1", 900, 900, 450),
		"metrics":              counted("shop/operator", "pods.v1beta1.metrics.k8s.io", 1800, 1800, 900),
		"a stock controller":   counted("kube-system/cronjob-controller", "pods.v1", 1800, 1800, 900),
	} {
		t.Run(name, func(t *testing.T) { runOn(t, synth.NewGather(end).RequestCounts(counts)).Quiet(t) })
	}
}

func TestUnknownQueryIsNotTakenForNone(t *testing.T) {
	log := new(synth.Log)
	for at := time.Duration(0); at < 12*time.Minute; at += 2 * time.Second {
		log.CloudLogging(at, list("shop/operator", "pods", "", ""))
		// At this pace only lists that are known to be unfiltered are a fault.
		if at%(30*time.Second) == 0 {
			log.CloudLogging(at, list("shop/reporter", "pods", "", ""))
		}
	}
	result := run(t, log)
	f := result.One(t)
	expect.Equal(t, "component", f.Component, "shop/operator")
	expect.Contains(t, f.Actual, "does not say whether they are filtered")
	expect.Lacks(t, f.Actual+f.Fix, "unfiltered", "unpaged", "uncached", "selector", "limit")
	expect.Contains(t, result.BlindSpots, "distribution=gke", "query string")
}
