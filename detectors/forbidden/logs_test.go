package forbidden_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/forbidden"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func runOn(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, forbidden.Detector, gather.FS())
}

const end = 20 * time.Minute

func refusal(user, verb, resource, scope string) string {
	return fmt.Sprintf(`%s is forbidden: User %q cannot %s resource %q in API group "" %s`, resource, user, verb, resource, scope)
}

const operator = "system:serviceaccount:shop:operator"

var informerRefused = "Failed to watch *v1.Secret: failed to list *v1.Secret: " + refusal(operator, "list", "secrets", `in the namespace "web"`)

func logged(workload, message string) *synth.Gather {
	gather := synth.NewGather(end)
	gather.Pod(workload).Keep(0, end, time.Minute, synth.Error, message)
	return gather
}

func TestRefusalInAPodLog(t *testing.T) {
	f := runOn(t, logged("shop/widget-manager", informerRefused)).One(t)
	expect.Equal(t, "component, which is the account", f.Component, "shop/operator")
	expect.Equal(t, "count", f.Count, 21)
	expect.Contains(t, f.Title, "keeps asking for secrets without permission")
	expect.Contains(t, f.Actual, "shop/widget-manager keeps logging")
	expect.Contains(t, f.Fix, "kind: Role\n", `namespace: "web"`, `resources: ["secrets"], verbs: ["list", "watch"]`)
}

func TestRefusalsInSeveralNamespacesAreEachGranted(t *testing.T) {
	gather := logged("shop/operator", informerRefused)
	gather.Pod("shop/operator").Keep(time.Second, end, time.Minute, synth.Error, strings.Replace(informerRefused, `"web"`, `"db"`, 1))
	expect.Contains(t, runOn(t, gather).One(t).Fix, `namespace: "web"`, `namespace: "db"`)
}

func TestOtherRefusalsInAPodLog(t *testing.T) {
	for message, want := range map[string][2]string{
		"Failed to watch *v1.Pod: failed to list *v1.Pod: Unauthorized":     {"credentials that are refused", "expired"},
		`cannot start a worker: pods "w-1" is forbidden: exceeded quota: a`: {"pods that admission refuses", "Change the request"},
	} {
		f := runOn(t, logged("shop/operator", message)).One(t)
		expect.Contains(t, f.Title, want[0])
		expect.Contains(t, f.Fix, want[1])
		expect.Lacks(t, f.Fix, "Role")
	}
}

func TestRefusalInBothSourcesIsOneFinding(t *testing.T) {
	gather := logged("shop/widget-manager", informerRefused)
	gather.Audit().Repeat(0, 30*time.Second, 40, denied("shop/operator", "list", "secrets", "web"))
	expect.Equal(t, "count, which is the audit log's", runOn(t, gather).One(t).Count, 40)
}

func TestNearMissesInAPodLog(t *testing.T) {
	starting := synth.NewGather(end)
	starting.Pod("shop/operator").Keep(0, 3*time.Minute, 5*time.Second, synth.Error, informerRefused)
	for name, gather := range map[string]*synth.Gather{
		"refusals that stop":       starting,
		"a console's user":         logged("shop/console", refusal("dev@example.com", "list", "secrets", "at the cluster scope")),
		"the control plane's note": logged("kube-system/kube-apiserver", informerRefused),
		"a namespace in deletion":  logged("shop/operator", `pods "p" is forbidden: unable to create new content in namespace old because it is being terminated`),
	} {
		t.Run(name, func(t *testing.T) { runOn(t, gather).Quiet(t) })
	}
}

func TestRefusedImpersonationGrantsNothingElse(t *testing.T) {
	call := denied("shop/operator", "get", "secrets", "web")
	call.Message = `users "tenant" is forbidden: User "` + operator + `" cannot impersonate resource "users" in API group "" at the cluster scope`
	audited := synth.NewGather(end)
	audited.Audit().Repeat(0, 30*time.Second, 40, call)
	for name, gather := range map[string]*synth.Gather{"audit log": audited, "pod log": logged("shop/operator", call.Message)} {
		t.Run(name, func(t *testing.T) {
			f := runOn(t, gather).One(t)
			expect.Contains(t, f.Title, "impersonate users")
			expect.Contains(t, f.Fix, `resources: ["users"], resourceNames: ["tenant"], verbs: ["impersonate"]`, `kind: ServiceAccount, namespace: "shop", name: "operator"`)
			expect.Lacks(t, f.Fix, "secrets")
		})
	}
}

func TestRefusedReadIsNotPutDownToAdmission(t *testing.T) {
	for name, call := range map[string]synth.Call{
		"with no message": {Resource: "configmaps"},
		"relayed":         {Resource: "services/proxy"},
		"with a message":  {Resource: "configmaps", Message: "the tenant is suspended"},
	} {
		t.Run(name, func(t *testing.T) {
			call.User, call.Verb, call.Namespace, call.Name, call.Code = "shop/operator", "get", "shop", "web", 403
			f := run(t, new(synth.Log).Repeat(0, 30*time.Second, 40, call)).One(t)
			expect.Contains(t, f.Title, "and is refused")
			expect.Lacks(t, f.Title+f.Fix, "admission", "dry-run", "kind: Role")
		})
	}
}

func TestTitleNamesTheBusiestResourceFirst(t *testing.T) {
	log := new(synth.Log).Repeat(0, 20*time.Second, 45, denied("shop/operator", "list", "configmaps", "a"))
	for _, namespace := range []string{"a", "b"} {
		log.Repeat(0, 30*time.Second, 30, denied("shop/operator", "list", "secrets", namespace))
	}
	expect.Contains(t, run(t, log).One(t).Title, "secrets and configmaps")
}
