package notfound_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/notfound"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func runOn(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, notfound.Detector, gather.FS())
}

const end = 20 * time.Minute

func logged(workload, message string) *synth.Gather {
	gather := synth.NewGather(end)
	gather.Pod(workload).Keep(0, end, time.Minute, synth.Error, message)
	return gather
}

const (
	noSettings = `cannot read the settings: configmaps "settings" not found`
	notServed  = "the server could not find the requested resource"
)

func TestNotFoundInAPodLog(t *testing.T) {
	for message, want := range map[string][2]string{
		noSettings: {"configmaps settings, which does not exist", "informer"},
		"Failed to watch *v1beta1.CronJob: failed to list *v1beta1.CronJob: " + notServed: {"not served: *v1beta1.CronJob", "check discovery"},
		"cannot clean up: " + notServed + " (get widgets.example.com)":                    {"not served: widgets.example.com", "check discovery"},
	} {
		t.Run(message, func(t *testing.T) {
			f := runOn(t, logged("shop/operator", message)).One(t)
			expect.Equal(t, "component", f.Component, "shop/operator")
			expect.Equal(t, "count", f.Count, 21)
			expect.Contains(t, f.Title, want[0])
			expect.Contains(t, f.Actual, message)
			expect.Contains(t, f.Fix, want[1])
		})
	}
}

func TestNotFoundInBothSourcesIsOneFinding(t *testing.T) {
	gather := logged("shop/operator", noSettings)
	gather.Audit().Repeat(0, 30*time.Second, 40, absent("shop/operator", "settings"))
	expect.Equal(t, "count, which is the audit log's", runOn(t, gather).One(t).Count, 40)
}

func TestNearMissesInAPodLog(t *testing.T) {
	waiting, manyNames := synth.NewGather(end), synth.NewGather(end)
	waiting.Pod("shop/operator").Keep(0, 7*time.Minute, 10*time.Second, synth.Error, noSettings)
	for i := range 21 {
		manyNames.Pod("shop/operator").Say(time.Duration(i)*time.Minute, synth.Error, fmt.Sprintf(`cannot clean up: pods "p%d" not found`, i))
	}
	for name, gather := range map[string]*synth.Gather{
		"a wait that ends":             waiting,
		"many names, each once":        manyNames,
		"an informer's cache":          logged("shop/operator", `cannot read the settings: configmap "settings" not found`),
		"a reconcile that needs it":    logged("shop/operator", synth.ReconcileError("shop/blue", noSettings)),
		"a webhook's missing Service":  logged("shop/operator", `failed calling webhook "w.example.com": services "hook" not found`),
		"what a stock controller logs": logged("kube-system/kube-controller-manager", noSettings),
	} {
		t.Run(name, func(t *testing.T) { runOn(t, gather).Quiet(t) })
	}
}

func TestTitleNamesTheBusiestKindFirst(t *testing.T) {
	log := new(synth.Log).Repeat(0, 20*time.Second, 45, absent("shop/operator", "settings"))
	for _, name := range []string{"a", "b"} {
		secret := absent("shop/operator", name)
		secret.Resource = "secrets"
		log.Repeat(0, 30*time.Second, 30, secret)
	}
	expect.Contains(t, run(t, log).One(t).Title, "Secrets and ConfigMaps")
}
