package forbidden_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/forbidden"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, forbidden.Detector, log.FS("audit.log"))
}

func denied(user, verb, resource, namespace string) synth.Call {
	return synth.Call{
		User: user, Verb: verb, Resource: resource, Namespace: namespace, Code: 403,
		Annotations: map[string]string{"authorization.k8s.io/decision": "forbid"},
	}
}

func nearMisses() *synth.Log {
	person := denied("dev@example.com", "list", "secrets", "shop")
	person.Agent = "kubectl/v1.31.0 (linux/amd64) kubernetes/abc"
	scanner := denied("system:anonymous", "list", "pods", "")
	scanner.Agent = "zgrab/0.x"
	return new(synth.Log).
		Repeat(0, 40*time.Second, 12, person).
		Repeat(0, 5*time.Second, 180, scanner).
		Repeat(0, 5*time.Second, 180, synth.Call{User: "system:anonymous", Agent: "ELB-HealthChecker/2.0", Verb: "get", Path: "/", Code: 403}).
		Repeat(0, 5*time.Second, 180, synth.Call{Agent: "kube-probe/1.31", Verb: "get", Path: "/livez", Code: 401, Stage: "ResponseStarted"}).
		Repeat(0, time.Second, 60, denied("shop/starting", "list", "pods", "")).
		Repeat(0, 5*time.Second, 180, synth.Call{
			User: "shop/late", Verb: "create", Resource: "pods", Namespace: "old", Code: 403,
			Message: `pods "p" is forbidden: unable to create new content in namespace old because it is being terminated`,
		}).
		Vary(0, 5*time.Second, 180, denied("system:node:a", "list", "configmaps", "shop"), func(i int, c *synth.Call) {
			c.Name, c.Message = fmt.Sprint("c", i), `User "system:node:a" cannot list resource "configmaps": no relationship found between node 'a' and this object`
		})
}

func TestMissingRuleIsGivenAsYAML(t *testing.T) {
	log := nearMisses().Repeat(0, 45*time.Second, 20, denied("shop/operator", "list", "ingresses.networking.k8s.io", ""))
	for pause := 5 * time.Millisecond; pause < 15*time.Minute; pause *= 2 {
		log.Call(pause, denied("shop/operator", "update", "deployments.apps/status", "web"))
	}
	f := run(t, log).One(t)
	expect.Equal(t, "count", f.Count, 38)
	expect.Equal(t, "fix", f.Fix, `If the component should not ask, stop it. If it should, let it list ingresses.networking.k8s.io and update deployments.apps/status in web. Apply this:

  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: shop-operator-missing}
  rules:
  - {apiGroups: ["networking.k8s.io"], resources: ["ingresses"], verbs: ["list", "watch"]}
  ---
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: shop-operator-missing}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shop-operator-missing}
  subjects:
  - {kind: ServiceAccount, namespace: "shop", name: "operator"}
  ---
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: shop-operator-missing, namespace: "web"}
  rules:
  - {apiGroups: ["apps"], resources: ["deployments/status"], verbs: ["update"]}
  ---
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: shop-operator-missing, namespace: "web"}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shop-operator-missing}
  subjects:
  - {kind: ServiceAccount, namespace: "shop", name: "operator"}`)
}

func TestRuleGoesToWhoWasImpersonated(t *testing.T) {
	call := denied("ci/deployer", "get", "secrets", "shop")
	call.Message = `secrets "a" is forbidden: User "tenant" cannot get resource "secrets" in API group "" in the namespace "shop"`
	expect.Contains(t, run(t, new(synth.Log).Repeat(0, 30*time.Second, 20, call)).One(t).Fix, `kind: User, apiGroup: rbac.authorization.k8s.io, name: "tenant"`)
}

func TestAdmissionRefusesGeneratedNames(t *testing.T) {
	log := new(synth.Log).Vary(0, 20*time.Second, 30, synth.Call{User: "shop/spawner", Verb: "create", Resource: "pods", Namespace: "shop", Code: 403}, func(i int, c *synth.Call) {
		c.Message = fmt.Sprintf(`pods "job-%d" is forbidden: exceeded quota: compute`, i)
	})
	f := run(t, log).One(t)
	expect.Equal(t, "title", f.Title, "spawner keeps sending pods that admission refuses")
	expect.Contains(t, f.Fix, "The reason is: exceeded quota: compute.")
	expect.Lacks(t, f.Fix, "Role")
}

func TestDeadTokenOnSeveralResources(t *testing.T) {
	call := synth.Call{Agent: "agent/1", Verb: "list", Code: 401, Stage: "ResponseStarted"}
	f := run(t, new(synth.Log).Vary(0, 30*time.Second, 18, call, func(i int, c *synth.Call) { c.Resource = []string{"pods", "nodes", "services"}[i%3] })).One(t)
	expect.Equal(t, "count", f.Count, 18)
	expect.Contains(t, f.Fix, "expired")
}

func TestScriptedKubectlIsALoop(t *testing.T) {
	call := denied("ops@example.com", "list", "nodes", "")
	call.Agent = "kubectl/v1.31.0"
	expect.Equal(t, "count", run(t, new(synth.Log).Repeat(0, time.Minute, 14, call)).One(t).Count, 14)
}

func TestDenialsSpreadOverNamespacesOrPods(t *testing.T) {
	for name, vary := range map[string]func(int, *synth.Call){
		"namespaces": func(i int, c *synth.Call) { c.Namespace = fmt.Sprint("n", i) },
		"pods":       func(i int, c *synth.Call) { c.Pod = fmt.Sprint("cron-", i) },
	} {
		log := new(synth.Log).Vary(0, time.Minute, 14, denied("a/b", "list", "secrets", "shop"), vary).
			Vary(0, 10*time.Second, 80, synth.Call{User: "a/late", Verb: "create", Resource: "pods", Code: 403}, func(i int, c *synth.Call) { c.Namespace = fmt.Sprint("gone-", i) })
		expect.Equal(t, name, run(t, log).One(t).Count, 14)
	}
}
