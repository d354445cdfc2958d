package degraded_test

import (
	"fmt"
	"html"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/degraded"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

const refused = `sync failed: Get "https://api-int.c.example.org:6443/api/v1/nodes": dial tcp 10.1.2.3:6443: connect: connection refused`

func changed(change, message string) string {
	return fmt.Sprintf("Status for clusteroperator/storage changed: %s (%q)", change, message)
}

func klog(message string) *synth.Log { return new(synth.Log).Klog(0, "event.go:1", message) }
func line(text string) *synth.Log    { return new(synth.Log).Line(0, text) }

func statusWrite(status, message string) synth.Call {
	return synth.Call{
		User: "ops/storage", Verb: "update", Resource: "clusteroperators.config.openshift.io/status", Name: "storage",
		Request: fmt.Sprintf(`{"status":{"conditions":[{"type":"Available","status":"False","message":%q},{"type":"Degraded","status":%q,"message":%q}]}}`, refused, status, message),
	}
}

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, degraded.Detector, log.FS("openshift-storage-operator/current.log"))
}

func TestEveryKindOfEvidence(t *testing.T) {
	condition := fmt.Sprintf(`{"type":"Degraded","status":"True","message":%q}`, refused)
	patch := statusWrite("", "")
	patch.Verb, patch.Request = "patch", `[{"op":"replace","path":"/status/conditions/2","value":`+condition+`}]`
	event := func(resource, key string) *synth.Log {
		return new(synth.Log).Call(0, synth.Call{
			User: "ops/storage", Verb: "create", Resource: resource, Namespace: "ops", Name: "e",
			Request: fmt.Sprintf(`{%q:%q}`, key, changed("Degraded changed from False to True", refused)),
		})
	}
	junit := func(name, output string) *synth.Log {
		return line(`<testsuite><testcase name="` + name + `"><failure>` + html.EscapeString(output) + `</failure></testcase></testsuite>`)
	}
	for name, log := range map[string]*synth.Log{
		"status write":            new(synth.Log).Call(0, statusWrite("True", refused)),
		"JSON patch":              new(synth.Log).Call(0, patch),
		"core Event":              event("events", "message"),
		"events.k8s.io":           event("events.events.k8s.io", "note"),
		"klog":                    klog(changed("Degraded changed from False to True", refused)),
		"klog with no year":       line("W0512 14:00:00.000000       1 e.go:1] " + changed("Degraded set to True", refused)),
		"second controller":       klog(changed("Degraded changed from Unknown to True", "ADegraded: bad config\nBDegraded: "+refused)),
		"status diff":             klog(`clusteroperator/storage diff {"status":{"conditions":[` + condition + `]}}`),
		"after another condition": klog(changed("Available changed from True to False", "could not update") + fmt.Sprintf(",Degraded changed from False to True (%q)", refused)),
		"after another operator":  klog("Cluster operator dns Degraded is True with X: failed to sync; Cluster operator storage Degraded is True with Y: " + refused),
		"condition as fields":     line(fmt.Sprintf(`{"level":"info","ts":1778594400,"msg":"setting","clusteroperator":"storage","type":"Degraded","status":"True","message":%q}`, refused)),
		"installer's second line": line("level=error msg=Cluster operator storage Degraded is True with A_B: ADegraded: 1 pod down\nlevel=error msg=BDegraded: " + refused),
		"JUnit after bad XML":     line(`<testsuite><testcase name="a"><failure>1 < 2</failure></testcase>` + "\n" + junit("operator conditions storage", "Operator degraded (Sync): "+refused).String()),
		"JSON log":                line(fmt.Sprintf(`{"level":"info","ts":1778594400.5,"msg":%q}`, changed("Degraded changed from False to True", refused))),
		"JSON log's fields":       line(fmt.Sprintf(`{"level":"error","ts":"2026-05-12T14:00:00Z","msg":"clusteroperator/storage is degraded","error":%q}`, refused)),
		"installer":               line(fmt.Sprintf(`time="2026-05-12T14:00:00Z" level=error msg=%q`, "Cluster operator storage Degraded is True with Sync: "+refused)),
		"installer in CI":         line("level=error msg=Cluster operator storage Degraded is True with Sync: " + refused),
		"installer's screen":      line("ERROR Cluster operator storage Degraded is True with Sync: " + refused),
		"JUnit":                   junit("operator install storage", "Operator degraded (Sync): first line\n"+refused),
		"JUnit monitor":           junit("upgrade", "1 unexpected change:\nMay 12 14:00:00.000 - 9s    E clusteroperator/storage condition/Degraded status/True reason/Sync: "+refused),
	} {
		t.Run(name, func(t *testing.T) {
			result := run(t, log)
			f := result.One(t)
			expect.Equal(t, "component", f.Component, "clusteroperator/storage")
			expect.Contains(t, f.Actual, `"connection refused" from api-int.c.example.org:6443`, "does not show that it recovered")
			expect.Equal(t, "blind spots", len(result.BlindSpots), 0)
		})
	}
}

func TestNetworkOperatorsDump(t *testing.T) {
	const stamp = "2026-05-12T14:00:00.000000000Z "
	log := klog("Set ClusterOperator conditions:").Line(0, stamp+"- message: '"+refused+"'").Line(0, stamp+`  status: "True"`).Line(0, stamp+"  type: Degraded")
	expect.Equal(t, "component", run(t, log).One(t).Component, "clusteroperator/network")
}

func TestTwoOperatorsWithOneErrorInJUnit(t *testing.T) {
	log := line("<testsuite>")
	for _, name := range []string{"dns", "storage"} {
		log.Line(0, fmt.Sprintf(`<testcase name="operator conditions %s"><failure>Operator degraded (Sync%d): %s</failure></testcase>`, name, len(name), refused))
	}
	expect.Equal(t, "findings", len(run(t, log).Findings), 2)
}

func TestCauses(t *testing.T) {
	for message, isFault := range map[string]bool{
		`Get "https://172.30.0.1:443/apis/apps/v1/deployments": http2: client connection lost`:                 true,
		`Put "https://[fd02::1]:443/api/v1/namespaces/a/pods/b": dial tcp [fd02::1]:443: i/o timeout`:          true,
		`Get "https://lb.example.org/apis/apps/v1/daemonsets": net/http: TLS handshake timeout`:                true,
		`Get https://kubernetes.default.svc/version: context deadline exceeded`:                                true,
		`read tcp 10.0.0.4:5133->10.0.1.9:6443: read: connection reset by peer`:                                true,
		`Get "https://quay.example.org/v2/": i/o timeout; dial tcp 10.0.0.2:6443: connect: connection refused`: true,
		`Get "https://192.168.0.1/v2/": dial tcp 192.168.0.1:443: connect: connection refused`:                 false,
		`https://api.c.example.org:6443 is fine; waiting for a rollout: context deadline exceeded`:             false,
		`3 of 4 pods are not ready`: false,
		`context deadline exceeded`: false,
		`Get "https://api-int.c.example.org:6443/api/v1/nodes": x509: certificate has expired`:                      false,
		`Get "https://registry.example.org/api/v1/repository": dial tcp 192.0.2.9:443: connect: connection refused`: false,
		`Get "https://api.example.org/api/upgrades/v1/graph": i/o timeout`:                                          false,
		`Get "https://10.128.0.9:6443/healthz": dial tcp 10.128.0.9:6443: connect: connection refused`:              false,
		`Get "https://10.128.0.9:8443/apis/metrics.k8s.io/v1beta1": context deadline exceeded`:                      false,
		`dial tcp 10.0.0.5:2379: connect: connection refused`:                                                       false,
		`failed calling webhook "w": Post "https://w.ns.svc:443/validate": dial tcp 172.30.9.1:443: i/o timeout`:    false,
		`Get "https://api-int.c:6443/api": dial tcp: lookup api-int.c on 10.0.0.2:53: read udp: i/o timeout`:        false,
		"Get \"https://api-int.c:6443/api/v1/nodes\": forbidden\nmirror: connection refused":                        false,
	} {
		t.Run(message, func(t *testing.T) {
			result := run(t, klog(changed("Degraded changed from False to True", message)))
			expect.Equal(t, "is a fault", len(result.Findings) == 1, isFault)
		})
	}
}

func TestErrorWithoutDegrading(t *testing.T) {
	rejected := statusWrite("True", refused)
	rejected.Code = 409
	log := new(synth.Log).Call(0, statusWrite("False", refused)).Call(time.Second, rejected)
	for i, message := range []string{
		refused,
		"clusteroperator/storage: " + refused,
		"failed to set clusteroperator/storage Degraded=True: " + refused,
		changed("Available changed from True to False", refused),
		changed("Degraded changed from True to False", refused),
		changed("Degraded changed from False to True", "bad config") + fmt.Sprintf(",Progressing changed from False to True (%q)", refused),
		fmt.Sprintf("Status for clusteroperator/storage changed: Degraded message changed from %q to %q", "All is well", refused),
		"Cluster operator storage Degraded is True with Quota: full. Cluster operator dns Available is False with Sync: " + refused,
	} {
		log.Klog(time.Duration(i)*time.Minute, "sync.go:1", message)
	}
	run(t, log).Quiet(t)
}

func TestErrorWhileDegradedForAnotherReason(t *testing.T) {
	log := klog(changed("Degraded changed from False to True", "bad config"))
	log.Klog(time.Minute, "event.go:1", fmt.Sprintf("Status for clusteroperator/storage changed: Degraded message changed from %q to %q", "bad config", refused))
	run(t, log).Quiet(t)
}

func TestRecoveryAmongManyStatusWrites(t *testing.T) {
	log := new(synth.Log).
		Repeat(0, time.Minute, 300, statusWrite("False", "All is well")).
		Repeat(300*time.Minute, time.Minute, 2, statusWrite("True", refused)).
		Repeat(303*time.Minute, time.Minute, 300, statusWrite("False", "All is well"))
	f := run(t, log).One(t)
	expect.Contains(t, f.Actual, "It recovered after 3 min.")
	expect.Equal(t, "count and state", fmt.Sprint(f.Count, " ", f.State, " ", f.Undercounted), "2 ended false")
	expect.Contains(t, f.Evidence[2].Text, "Degraded=False")
}

func TestServersOwnTimeOut(t *testing.T) {
	const timedOut = "the server was unable to return a response in the time allotted, but may still be processing the request (get deployments.apps web)"
	f := run(t, klog(changed("Degraded changed from False to True", timedOut))).One(t)
	expect.Contains(t, f.Actual, `"unable to return a response in the time allotted" from the API server`)

	run(t, klog(changed("Degraded changed from False to True", `failed calling webhook "w": request did not complete within 10s`))).Quiet(t)
}

func TestStatusWritesWhileDegradedForAnotherReason(t *testing.T) {
	log := new(synth.Log).Call(0, statusWrite("True", "bad config")).Call(time.Minute, statusWrite("True", refused))
	run(t, log).Quiet(t)

	log.Call(2*time.Minute, statusWrite("False", "All is well")).Call(3*time.Minute, statusWrite("True", refused))
	expect.Equal(t, "count, once it has recovered in between", run(t, log).One(t).Count, 1)
}

func TestFailurePastedFromACIPage(t *testing.T) {
	failure := "{Operator degraded (Sync): " + refused + "}"
	for text, component := range map[string]string{
		failure: "clusteroperator/unknown",
		"operator conditions storage\n" + failure:                 "clusteroperator/storage",
		"{Operator degraded (Sync): first line\n" + refused + "}": "clusteroperator/unknown",
	} {
		f := detectortest.Run(t, degraded.Detector, line(text).FS("failure.txt")).One(t)
		expect.Equal(t, "component", f.Component, component)
		expect.Contains(t, f.Actual, `"connection refused"`, "does not show that it recovered")
	}
}
