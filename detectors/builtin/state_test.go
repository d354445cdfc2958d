package builtin_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// Each built-in detector has a stored state, either in this package's testdata or in its own.
func TestStoredStatesStillMeanTheSame(t *testing.T) {
	for _, detector := range builtin.All() {
		t.Run(detector.Name, func(t *testing.T) {
			writeFault, isListed := faults[detector.Name]
			if !isListed {
				own, err := filepath.Glob("../*/testdata/" + detector.Name + ".state.json")
				expect.OK(t, err)
				if len(own) == 0 {
					t.Error("the detector has no stored state: call detectortest.CheckStateVersion in its own test")
				}
				return
			}
			gather := synth.NewGather(faultLasts)
			writeFault(gather)
			detectortest.CheckStateVersion(t, detector, gather.FS())
		})
	}
}

const (
	faultLasts   = 20 * time.Minute
	atFault      = "shop/operator"
	accessDenied = `secrets is forbidden: User "system:serviceaccount:shop:operator" cannot list resource "secrets" in API group "" at the cluster scope`
	webhookDown  = `Internal error occurred: failed calling webhook "policy.example.com": failed to call webhook: EOF`
	fieldIsFixed = `Service "web" is invalid: spec.clusterIP: Invalid value: "": field is immutable`
)

// faults holds, by detector, a function that writes logs which show the detector's fault.
var faults = map[string]func(*synth.Gather){
	"create-conflict-loop": repeated(time.Minute, callOnWeb("create", 409)),
	"update-conflict-loop": repeated(20*time.Second, callOnWeb("update", 409)),
	"write-loop":           repeated(6*time.Second, callOnWeb("update", 200)),
	"recreate-loop":        repeated(20*time.Second, callOnWeb("delete", 200), callOnWeb("create", 201)),
	"throttled-client":     repeated(20*time.Second, callOnWeb("get", 429)),
	"health-check-review":  repeated(30*time.Second, synth.Review(atFault, "/healthz")),
	"server-errors":        repeated(30*time.Second, synth.Call{Verb: "list", Resource: "pods.metrics.k8s.io", Code: 503}),
	"watch-leak":           repeated(5*time.Second, synth.Call{Verb: "watch", Resource: "pods", Stage: "ResponseStarted"}),
	"watch-churn":          repeated(5*time.Second, synth.Call{Verb: "watch", Resource: "pods"}),
	"event-spam":           repeated(5*time.Second, synth.Call{Verb: "patch", Resource: "events", Namespace: "shop", Name: "db.18298df1"}),
	"controller-fight": repeated(10*time.Second,
		callOnWeb("update", 200), synth.Call{User: "shop/rival", Verb: "update", Resource: "services", Namespace: "shop", Name: "web"}),
	"review-storm": repeated(2*time.Second, synth.Call{
		Verb: "create", Resource: "subjectaccessreviews.authorization.k8s.io",
		Request: `{"spec":{"user":"dev","resourceAttributes":{"verb":"get","resource":"pods"}}}`,
	}),
	"runaway-create": func(g *synth.Gather) {
		create := synth.Call{User: atFault, Verb: "create", Resource: "orders.example.com", Namespace: "shop"}
		g.Audit().Vary(0, 6*time.Second, 140, create, func(i int, c *synth.Call) { c.Name = fmt.Sprintf("web-%x", 0x11a00+i) })
	},
	"leader-flapping": func(g *synth.Gather) {
		renew := synth.Call{User: atFault, Verb: "update", Resource: "leases.coordination.k8s.io", Namespace: "shop", Name: "lock"}
		g.Audit().Vary(0, 10*time.Second, 90, renew, func(i int, c *synth.Call) {
			c.Request = fmt.Sprintf(`{"spec":{"holderIdentity":"pod_%d"}}`, i/15)
		})
	},

	// These detectors store what they take from a second source beside the audit log's loops.
	"not-found-loop": both(repeated(30*time.Second, callOnWeb("get", 404)),
		logged(time.Minute, synth.Error, "Failed to watch *v1.Widget: failed to list *v1.Widget: the server could not find the requested resource")),
	"forbidden-loop": both(repeated(30*time.Second, synth.Call{Verb: "list", Resource: "secrets", Code: 403, Message: accessDenied}),
		logged(time.Minute, synth.Error, "Failed to watch *v1.Secret: failed to list *v1.Secret: "+accessDenied)),
	"invalid-request-loop": both(repeated(30*time.Second, callOnWeb("patch", 422)),
		logged(time.Minute, synth.Error, synth.ReconcileError("shop/web", fieldIsFixed))),
	"webhook-failure": both(repeated(30*time.Second, synth.Call{Verb: "create", Resource: "pods", Code: 500, Message: webhookDown}),
		logged(time.Minute, synth.Error, synth.ReconcileError("shop/web", webhookDown))),
	"list-storm": both(repeated(10*time.Second, synth.Call{Verb: "list", Resource: "pods", Namespace: "shop"}), countedHourly("list", "")),
	"get-storm":  both(repeated(3*time.Second, callOnWeb("get", 200)), countedHourly("get", "")),
	"deprecated-api": both(repeated(5*time.Minute, synth.Call{
		Verb: "list", Resource: "cronjobs.batch", Version: "v1beta1",
		Annotations: map[string]string{"k8s.io/deprecated": "true", "k8s.io/removed-release": "1.25"},
	}), countedHourly("list", "1.25")),

	"reconcile-error-loop": logged(30*time.Second, synth.Error, synth.ReconcileError("shop/web", "the size is not valid")),
	"log-spam":             logged(3*time.Second, synth.Warning, "ignoring an annotation of an unknown kind"),
	"crash-loop":           logged(4*time.Minute, synth.Fatal, "the config has no region"),
	"lease-lost":           logged(6*time.Minute, synth.Fatal, "leader election lost"),
	"informer-failing": logged(45*time.Second, synth.Error,
		"Failed to watch *v1.Widget: failed to list *v1.Widget: json: cannot unmarshal string into Go struct field WidgetSpec.size of type int"),
	"client-throttled": logged(10*time.Second, synth.Info,
		"Waited for 1.19s due to client-side throttling, not priority and fairness, request: GET:https://172.30.0.1:443/api/v1/secrets"),
	"degraded-on-transient-error": logged(time.Hour, synth.Info,
		`Status for clusteroperator/storage changed: Degraded changed from False to True ("dial tcp 10.1.2.3:6443: connect: connection refused")`),
	"panic": func(g *synth.Gather) {
		g.Pod(atFault).Print(time.Minute, "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\nmain.load()\n\t/src/main.go:20 +0x1")
	},
	"condition-flapping": func(g *synth.Gather) {
		const changed = "Status for clusteroperator/storage changed: Available changed from "
		g.Pod(atFault).Keep(0, faultLasts, 4*time.Minute, synth.Info, changed+"True to False").
			Keep(2*time.Minute, faultLasts, 4*time.Minute, synth.Info, changed+"False to True")
	},
	"stuck-finalizer": func(g *synth.Gather) {
		g.Manifest(fmt.Sprintf(`{"apiVersion":"v1","kind":"Widget","spec":{},"metadata":`+
			`{"namespace":"shop","name":"blue","deletionTimestamp":%q,"finalizers":["example.com/clean-up"]}}`, synth.Stamp(0)))
	},
	"bootstrap-member-removal": func(g *synth.Gather) {
		for i, message := range []string{
			synth.Members("etcd-bootstrap", "a", "b", "c"),
			"cluster-bootstrap is not yet finished, bootstrap status=[progressing]",
			synth.Members("etcd-bootstrap", "a", "b"),
			"successfully removed the deletion hook from machine x-master-2",
			"Removing bootstrap member [1f]",
			synth.Members("a", "b"),
		} {
			g.Pod("openshift-etcd-operator/etcd-operator").Say(time.Duration(i)*time.Second, synth.Info, message)
		}
	},
}

func callOnWeb(verb string, code int) synth.Call {
	return synth.Call{Verb: verb, Resource: "services", Namespace: "shop", Name: "web", Code: code}
}

// repeated makes some calls, a second apart, again and again for a quarter of an hour.
func repeated(every time.Duration, calls ...synth.Call) func(*synth.Gather) {
	return func(g *synth.Gather) {
		for i, call := range calls {
			if call.User == "" {
				call.User = atFault
			}
			g.Audit().Repeat(time.Duration(i)*time.Second, every, int(15*time.Minute/every), call)
		}
	}
}

func logged(every time.Duration, level synth.Level, message string) func(*synth.Gather) {
	return func(g *synth.Gather) { g.Pod("shop/logger").Keep(0, faultLasts, every, level, message) }
}

func countedHourly(verb, removedIn string) func(*synth.Gather) {
	return func(g *synth.Gather) {
		g.RequestCounts(synth.Counted{
			API: "cronjobs.v1beta1.batch", Removed: removedIn, User: "shop/counted", Verb: verb, Hourly: []int{90_000, 90_000, 90_000, 90_000},
		})
	}
}

func both(first, second func(*synth.Gather)) func(*synth.Gather) {
	return func(g *synth.Gather) {
		first(g)
		second(g)
	}
}
