package builtin_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// scanGather gives the cluster a distribution, unless that is empty.
func scanGather(t *testing.T, gather *synth.Gather, distribution string) report.Scan {
	t.Helper()
	folder := t.TempDir()
	expect.OK(t, os.CopyFS(folder, gather.FS()))
	recording, err := ingest.Read(t.Context(), []string{folder}, ingest.Options{})
	expect.OK(t, err)
	defer recording.Close()
	scanner, err := runner.NewScanner(builtin.All(), config.Config{})
	expect.OK(t, err)
	expect.OK(t, recording.Batches(func(cluster string, batch *auditsiftv1.Batch) error {
		if distribution != "" {
			batch.Labels = map[string]string{"distribution": distribution}
		}
		scanner.Add(cluster, batch)
		return nil
	}))
	return scanner.Finish()
}

func TestOneCauseInSeveralSourcesGivesOneFinding(t *testing.T) {
	const (
		end   = 35 * time.Minute
		often = 4 * time.Second

		// The pod's workload and its service account have different names, as they mostly do. Only its manifest ties the two.
		workload, account = "shop/widget-manager", "shop/operator"
		manager           = "kube-system/kube-controller-manager"

		crash     = "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\nmain.load()\n\t/src/main.go:20 +0x1"
		refusal   = `secrets is forbidden: User "system:serviceaccount:shop:operator" cannot list resource "secrets" in API group "" at the cluster scope`
		webhook   = `Internal error occurred: failed calling webhook "policy.example.com": failed to call webhook: no endpoints available for service "policy"`
		immutable = `Service "web" is invalid: spec.clusterIP: Invalid value: "": field is immutable`
		conflict  = `Operation cannot be fulfilled on services "web": the object has been modified`
		waited    = "Waited for 1.5s due to client-side throttling, not priority and fairness, request: GET:https://172.30.0.1:443/api/v1/namespaces/shop/services/web"
	)
	backingOff := func(code int) synth.Restarts {
		return synth.Restarts{Count: 9, ExitCode: code, Reason: "Error", Started: 31 * time.Minute, Finished: 33 * time.Minute, BackingOff: true}
	}
	repeat := func(g *synth.Gather, call synth.Call) {
		call.User = account
		g.Audit().Repeat(end-15*time.Minute, often, 225, call)
	}
	onService := func(verb string, code int, message string) synth.Call {
		return synth.Call{Verb: verb, Resource: "services", Namespace: "shop", Name: "web", Code: code, Message: message}
	}
	spam := func(log *synth.Log, message string) { log.Keep(0, end, often, synth.Error, message) }

	for _, test := range []struct {
		name, want string
		write      func(*synth.Gather, *synth.Log)
	}{
		{"a panic that crash-loops", "panic " + account, func(g *synth.Gather, log *synth.Log) {
			g.PodManifest(workload, "operator", backingOff(2))
			for at := 3 * time.Minute; at < end; at += 5 * time.Minute {
				log.Say(at-time.Second, synth.Info, "starting manager").Print(at, crash)
			}
		}},
		{"a panic with no time of its own, long after the last line", "panic " + account, func(g *synth.Gather, log *synth.Log) {
			g.PodManifest(workload, "operator", backingOff(2))
			log.Say(31*time.Minute, synth.Info, "ready").Line(33*time.Minute, crash)
		}},
		{"a recovered panic that fails each reconcile", "panic " + workload, func(_ *synth.Gather, log *synth.Log) {
			log.Keep(0, end, time.Minute, synth.Error, "Observed a panic in reconciler: "+strings.TrimPrefix(crash, "panic: "))
			spam(log, synth.ReconcileError("shop/blue", "panic: assignment to entry in nil map [recovered]"))
		}},
		{"lost leases that end the process", "lease-lost " + account, func(g *synth.Gather, log *synth.Log) {
			g.PodManifest(workload, "operator", backingOff(1))
			log.Keep(3*time.Minute, end, 5*time.Minute, synth.Fatal, "leader election lost")
		}},
		{"a forbidden informer", "forbidden-loop " + account, func(g *synth.Gather, log *synth.Log) {
			spam(log, "Failed to watch *v1.Secret: failed to list *v1.Secret: "+refusal)
			repeat(g, synth.Call{Verb: "list", Resource: "secrets", Code: 403, Message: refusal})
		}},
		{"a refusal that ends the process", "forbidden-loop " + account, func(g *synth.Gather, log *synth.Log) {
			g.PodManifest(workload, "operator", backingOff(1))
			log.Keep(3*time.Minute, end, 5*time.Minute, synth.Fatal, "cannot start: "+refusal)
		}},
		{"an informer of an API that is gone", "not-found-loop " + account, func(g *synth.Gather, log *synth.Log) {
			spam(log, "Failed to watch *v1beta1.CronJob: failed to list *v1beta1.CronJob: the server could not find the requested resource")
			repeat(g, synth.Call{Verb: "list", Resource: "cronjobs.batch", Version: "v1beta1", Code: 404, Message: "the server could not find the requested resource"})
		}},
		{"an informer that cannot decode", "informer-failing " + workload, func(_ *synth.Gather, log *synth.Log) {
			spam(log, "factory.go:160: failed to list *v1.Widget: cannot parse the size")
			spam(log, "factory.go:160: Failed to watch *v1.Widget: failed to list *v1.Widget: cannot parse the size")
		}},
		{"a webhook that its callers log", "webhook-failure webhook/policy.example.com", func(g *synth.Gather, log *synth.Log) {
			spam(log, synth.ReconcileError("shop/blue", webhook))
			g.Pod(manager).BackOff(0, end, `sync "shop/web" failed with `+webhook)
		}},
		{"a reconcile error that is also spam", "reconcile-error-loop " + workload, func(_ *synth.Gather, log *synth.Log) {
			spam(log, synth.ReconcileError("shop/blue", "no storage class fits"))
		}},
		{"an error that is logged and then returned", "reconcile-error-loop " + workload, func(_ *synth.Gather, log *synth.Log) {
			spam(log, `"Failed to reconcile the claim" err="no storage class fits" namespace="shop" name="blue"`)
			spam(log, `"Cannot create the claim" err="no storage class fits"`)
			spam(log, synth.ReconcileError("shop/blue", "no storage class fits"))
		}},
		{"an invalid request that fails each reconcile", "invalid-request-loop " + account, func(g *synth.Gather, log *synth.Log) {
			spam(log, synth.ReconcileError("shop/blue", immutable))
			repeat(g, onService("update", 422, immutable))
		}},
		{"a conflict that fails each reconcile", "update-conflict-loop " + account, func(g *synth.Gather, log *synth.Log) {
			log.BackOff(0, end, synth.ReconcileError("shop/blue", conflict))
			spam(log, "cannot update: "+conflict)
			repeat(g, onService("update", 409, conflict))
		}},
		{"a deprecated API's warnings", "deprecated-api " + account, func(g *synth.Gather, log *synth.Log) {
			log.Keep(0, end, often, synth.Warning, "batch/v1beta1 CronJob is deprecated in v1.21+, unavailable in v1.25+; use batch/v1 CronJob")
			g.RequestCounts(synth.Counted{API: "cronjobs.v1beta1.batch", Removed: "1.25", User: account, Verb: "get", Hourly: []int{500}})
		}},
		{"reads that use up the rate limit", "get-storm " + account, func(g *synth.Gather, log *synth.Log) {
			log.Keep(0, end, 10*time.Second, synth.Info, waited)
			repeat(g.PodManifest(workload, "operator", synth.Restarts{}), onService("get", 200, ""))
		}},
		{"such reads, with nothing to name the pod's account", "get-storm " + account, func(g *synth.Gather, log *synth.Log) {
			log.Keep(0, end, 10*time.Second, synth.Info, waited)
			repeat(g, onService("get", 200, ""))
		}},
		{"such reads in request counts", "get-storm " + account, func(g *synth.Gather, log *synth.Log) {
			log.Keep(0, end, 10*time.Second, synth.Info, waited)
			g.PodManifest(workload, "operator", synth.Restarts{}).RequestCounts(synth.Counted{API: "services.v1", User: account, Verb: "get", Hourly: []int{10000}})
		}},
		{"an aggregated API that holds a namespace", "stuck-finalizer apiservice/v1beta1.metrics.k8s.io", func(g *synth.Gather, _ *synth.Log) {
			const unavailable = "unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: the server is currently unable to handle the request"
			spam(g.Pod(manager), unavailable)
			g.Manifest(fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"old","deletionTimestamp":%q},`+
				`"status":{"conditions":[{"type":"NamespaceDeletionDiscoveryFailure","status":"True","message":%q}]}}`, synth.Stamp(0), unavailable))
		}},
		{"two causes stay two", "client-throttled " + workload + ", get-storm " + account, func(g *synth.Gather, log *synth.Log) {
			log.Keep(0, end, 10*time.Second, synth.Info, strings.Replace(waited, "services", "secrets", 1))
			repeat(g, onService("get", 200, ""))
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			gather := synth.NewGather(end)
			test.write(gather, gather.Pod(workload))
			var found []string
			for _, f := range scanGather(t, gather, "").Findings {
				found = append(found, f.Detector+" "+f.Component)
			}
			slices.Sort(found)
			expect.Equal(t, "findings", strings.Join(found, ", "), test.want)
		})
	}
}

func TestBlindSpotsOfADistribution(t *testing.T) {
	read := synth.Call{User: "shop/operator", Verb: "get", Resource: "services", Name: "web"}
	event := synth.Call{User: "shop/operator", Verb: "create", Resource: "events", Namespace: "shop"}
	discovery := synth.Call{User: "shop/operator", Verb: "get", Path: "/apis"}
	for _, test := range []struct {
		distribution string
		logged       synth.Call
		blind        []string
	}{
		{"eks", read, []string{"event-spam"}},
		{"eks", event, nil},
		{"openshift", read, []string{"event-spam", "get-storm", "not-found-loop"}},
		{"openshift", event, []string{"get-storm", "not-found-loop"}},
		{"openshift", discovery, []string{"event-spam"}},
		{"kubeadm", read, nil},
	} {
		gather := synth.NewGather(time.Minute)
		gather.Audit().Call(0, test.logged)
		var blind []string
		for _, spot := range scanGather(t, gather, test.distribution).BlindSpots {
			if strings.HasPrefix(spot.Reason, problem.OmissionReason) {
				blind = append(blind, spot.Detector)
			}
		}
		slices.Sort(blind)
		expect.Equal(t, fmt.Sprint("blind on ", test.distribution, " after ", test.logged.Resource, test.logged.Path), blind, test.blind)
	}
}
