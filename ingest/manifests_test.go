package ingest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	podManifest = `{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":"web-7d9c6b5f4d-x2x9k","creationTimestamp":"2026-05-12T13:00:00Z"},` +
		`"spec":{"nodeName":"node-a","serviceAccountName":"web-runner","containers":[{"name":"app","env":[{"name":"PASSWORD","value":"hunter2"}]}]},` +
		`"status":{"qosClass":"BestEffort","containerStatuses":[{"name":"app","restartCount":7,"state":{"waiting":{"reason":"CrashLoopBackOff"}},` +
		`"lastState":{"terminated":{"exitCode":2,"reason":"Error","finishedAt":"2026-05-12T13:59:00Z"}}}]}}`
	eventManifest = `{"apiVersion":"v1","kind":"Event","metadata":{"namespace":"shop","name":"web.1"},"involvedObject":{"kind":"Pod","namespace":"shop","name":"web"},` +
		`"message":"Back-off restarting failed container","count":31,"firstTimestamp":"2026-05-12T13:01:00Z","lastTimestamp":"2026-05-12T14:00:00Z"}`
	namespaceManifest = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"old","deletionTimestamp":"2026-05-12T12:00:00Z","labels":{"kubernetes.io/metadata.name":"old"}},` +
		`"spec":{"finalizers":["kubernetes"]},"status":{"conditions":[{"type":"NamespaceFinalizersRemaining","status":"True","message":"a finalizer is left"}]}}`
	operatorManifest = `{"apiVersion":"config.openshift.io/v1","kind":"ClusterOperator","metadata":{"name":"dns"},"spec":{},` +
		`"status":{"conditions":[{"type":"Degraded","status":"True","message":"no replicas"},{"type":"Available","status":"False"}]}}`
	countsManifest = `{"apiVersion":"apiserver.openshift.io/v1","kind":"APIRequestCount","metadata":{"name":"ingresses.v1beta1.extensions"},"spec":{},` +
		`"status":{"removedInRelease":"1.22","currentHour":{"requestCount":9,"byNode":[` +
		`{"byUser":[{"username":"system:serviceaccount:shop:web","userAgent":"web/v1","byVerb":[{"verb":"list","requestCount":4}]}]},` +
		`{"byUser":[{"username":"system:serviceaccount:shop:web","userAgent":"web/v1","byVerb":[{"verb":"list","requestCount":5}]}]}]}}}`

	podWords       = "Pod shop/web-7d9c6b5f4d-x2x9k: container app has restartCount 7 and last exited with code 2 (Error), and is in CrashLoopBackOff"
	eventWords     = "Back-off restarting failed container"
	namespaceWords = "Namespace old is being deleted since 2026-05-12T12:00:00Z: NamespaceFinalizersRemaining (a finalizer is left)"
	operatorWords  = "ClusterOperator dns: Degraded (no replicas)"
	countsWords    = "APIRequestCount ingresses.v1beta1.extensions: list by system:serviceaccount:shop:web (web/v1), by hour from the current one back: [9]"
)

func inYAML(content string) string {
	converted, err := yaml.JSONToYAML([]byte(content))
	if err != nil {
		panic(err)
	}
	return string(converted)
}

var manifestEncodings = map[string]func(string) string{
	"yaml": inYAML, "json": func(content string) string { return indented(content) + "\n" },
}

func listOf(items ...string) string {
	return `{"apiVersion":"v1","items":[` + strings.Join(items, ",") + `],"kind":"List","metadata":{"resourceVersion":""}}`
}

// typedList is as the API server answers: its items do not say their kind.
func typedList(kind, item string) string {
	return `{"kind":"` + kind + `List","apiVersion":"v1","metadata":{"resourceVersion":"7"},"items":[` + strings.Replace(item, `"apiVersion":"v1","kind":"`+kind+`",`, "", 1) + `]}`
}

func sortedMessages(got played) []string {
	return slices.Sorted(slices.Values(got.logLines(messageOf)))
}

func TestManifestsInEveryLayout(t *testing.T) {
	const podLog = "==== START logs for container app of pod shop/web-7d9c6b5f4d-x2x9k ====\n2026-05-12T14:00:00Z it failed\n==== END logs for container app of pod shop/web-7d9c6b5f4d-x2x9k ====\n"
	all := []string{countsWords, eventWords, operatorWords, namespaceWords, podWords}
	for extension, encoded := range manifestEncodings {
		for layout, c := range map[string]struct {
			files map[string]string
			want  []string
		}{
			"must-gather": {map[string]string{
				"namespaces/shop/core/pods.":                                          encoded(listOf(podManifest)),
				"namespaces/shop/pods/web-7d9c6b5f4d-x2x9k/web-7d9c6b5f4d-x2x9k.":     encoded(podManifest),
				"namespaces/shop/core/events.":                                        encoded(listOf(eventManifest)),
				"namespaces/old/old.":                                                 encoded(namespaceManifest),
				"cluster-scoped-resources/config.openshift.io/clusteroperators/dns.":  encoded(operatorManifest),
				"cluster-scoped-resources/apiserver.openshift.io/apirequestcounts/a.": encoded(countsManifest),
			}, all},
			"support bundle": {map[string]string{
				"cluster-resources/pods/shop.":   encoded(typedList("Pod", podManifest)),
				"cluster-resources/events/shop.": encoded("[" + eventManifest + "]"),
				"cluster-resources/namespaces.":  encoded(typedList("Namespace", namespaceManifest)),
			}, []string{eventWords, namespaceWords, podWords}},
			"cluster-info dump, as a folder": {map[string]string{
				"shop/pods.": encoded(typedList("Pod", podManifest)), "shop/events.": encoded(typedList("Event", eventManifest)),
			}, []string{eventWords, podWords}},
			"cluster-info dump, as one file": {map[string]string{
				"dump.": encoded(typedList("Node", "")) + encoded(typedList("Pod", podManifest)) + podLog + encoded(typedList("Event", eventManifest)),
			}, []string{eventWords, podWords, "it failed"}},
			"kubectl get": {map[string]string{"all.": encoded(listOf(podManifest, eventManifest, namespaceManifest, operatorManifest, countsManifest))}, all},
		} {
			t.Run(layout+" in "+extension, func(t *testing.T) {
				files := map[string]string{}
				for stem, content := range c.files {
					files[stem+extension] = content
				}
				got := playFiles(t, files)
				delete(got.input.Skipped, "duplicate")
				expect.Equal(t, "objects", sortedMessages(got), c.want)
				expect.Equal(t, "skipped", got.input.Skipped, nil)
				expect.Lacks(t, got.events, "hunter2")
			})
		}
	}
}

func TestYAMLAsPeopleSaveIt(t *testing.T) {
	documents := inYAML(podManifest) + "---\n" + inYAML(eventManifest)
	items := eachLine(inYAML("["+podManifest+","+eventManifest+"]"), func(line string) string { return "  " + line })
	for name, content := range map[string]string{
		"documents":            documents,
		"BOM and CRLF":         "\uFEFF" + strings.ReplaceAll(documents, "\n", "\r\n"),
		"comments":             "# From the shop cluster\n\n--- # The pod\n" + strings.ReplaceAll(documents, "\nkind: Pod\n", "\nkind: Pod # it crashes\n"),
		"end markers":          "%YAML 1.1\n---\n" + strings.ReplaceAll(documents, "---\n", "...\n---\n") + "...\n",
		"an indented list":     "apiVersion: v1\nkind: List\nitems:\n" + items,
		"the command above it": "$ kubectl get pod,event -o yaml\n" + documents,
	} {
		got := playFiles(t, map[string]string{"saved.yaml": content, "audit.log": sample(1)})
		expect.Equal(t, name, sortedMessages(got), []string{eventWords, podWords})
	}
}

func TestWhatAPodsManifestGives(t *testing.T) {
	at := func(minutes int64) int64 { return synth.Start.UnixMicro() + minutes*60e6 }
	got := playFiles(t, map[string]string{"pod.yaml": inYAML(podManifest), "timestamp": "2026-05-12 14:05:00.000000001 +0000 UTC m=+0.5\n"})
	pod := got.events[slices.IndexFunc(got.events, func(event *auditsiftv1.Event) bool { return event.Log.Pod != "" })]
	expect.Equal(t, "time, which is the collection's", pod.TimeMicros, at(5))
	expect.Equal(t, "object", pod.Log.Object, &auditsiftv1.Object{
		Kind: "Pod", Namespace: "shop", Name: "web-7d9c6b5f4d-x2x9k", CreatedMicros: at(-60), ChangedMicros: at(-1), ServiceAccount: "web-runner",
		Restarts: []*auditsiftv1.ContainerRestarts{{Container: "app", Count: 7, BackingOff: true, ExitCode: 2, Reason: "Error", FinishedMicros: at(-1)}},
	})
}

func TestDamagedManifestIsCounted(t *testing.T) {
	for name, content := range map[string]string{
		"a count in quotes": inYAML(strings.Replace(podManifest, `"restartCount":7`, `"restartCount":"7"`, 1)),
		"an open quote":     strings.Replace(inYAML(podManifest), "node-a", `"node-a`, 1),
		"cut JSON":          podManifest[:200],
	} {
		expect.Equal(t, name, playFiles(t, map[string]string{"pod": content, "audit.log": sample(1)}).input.Skipped["malformed"], 1)
	}
}

func TestSecretsAreNeverOpened(t *testing.T) {
	// It is being deleted, and its values look like what is read, so that anything that opened it would give an event.
	const secret = `{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":"shop","name":"hunter2","deletionTimestamp":"2026-05-12T12:00:00Z","finalizers":["hunter2"]},` +
		`"data":{"qosClass":"aHVudGVyMg==","involvedObject":"aHVudGVyMg=="},"type":"Opaque",` +
		`"stringData":{"log":"E0512 14:00:00.000000 1 a.go:1] hunter2\n2026-05-12T14:00:00Z hunter2\n---\nkind: Event\nmessage: hunter2\n"}}`
	for extension, encoded := range manifestEncodings {
		for path, c := range map[string]struct {
			content string
			want    []string
		}{
			"namespaces/shop/core/secrets.":          {encoded(listOf(secret)), nil},
			"cluster-resources/secrets/shop/hunter.": {encoded(`{"name":"a","msg":"hunter2","level":"info"}`), nil},
			"one.":                                   {encoded(secret), nil},
			"typed-list.":                            {encoded(typedList("Secret", secret)), nil},
			"mixed.":                                 {encoded(listOf(podManifest, secret, eventManifest)), []string{eventWords, podWords}},
			"cut.":                                   {encoded(listOf(secret))[:len(encoded(listOf(secret)))*3/4], nil},
			"without-its-start.":                     {encoded(secret)[strings.Index(encoded(secret), "\n")+1:], nil},
			"after-a-prompt.":                        {"$ kubectl get secret hunter -o " + extension + "\n" + encoded(secret), nil},
			"inside-a-log.":                          {"2026-05-12T14:00:00Z it failed\n" + encoded(secret) + "2026-05-12T14:00:01Z it works\n", []string{"it failed", "it works"}},
		} {
			t.Run(path+extension, func(t *testing.T) {
				got := playFiles(t, map[string]string{path + extension: c.content, "audit.log": sample(1)})
				expect.Equal(t, "messages", sortedMessages(got), c.want)
				expect.Lacks(t, fmt.Sprint(got.events, got.notes), "hunter2", "aHVudGVyMg")
			})
		}
	}
}

func TestFilesThatAreNotLogsAreSkippedAsFiles(t *testing.T) {
	for name, c := range map[string]struct{ content, reason string }{
		"event-filter.html": {"<!DOCTYPE html>\n<html>\n<td>2026-05-12T14:00:00Z it failed</td>\n", "not-a-log"},
		"metrics.txt":       {strings.Repeat("# TYPE up gauge\nup{job=\"web\"} 1\n", 50), "not-a-log"},
		"nodes.txt":         {"NAME     STATUS   AGE\nnode-a   Ready    3d\n", "not-a-log"},
		"describe.txt":      {"Name:         web\nStart Time:   Tue, 12 May 2026 14:00:00 +0000\nLabels:       app=web\n", "not-a-log"},
		"members.json":      {indented(`{"header":{"revision":7},"members":[{"name":"a"},{"name":"b"}]}`), "not-a-log"},
		"groups.json":       {indented(`["apps","batch"]`), "not-a-log"},
		"config.yaml":       {"server:\n  port: 8080\n  \"quoted key\": 1\n", "not-a-log"},
		"script.sh":         {"#!/bin/sh\nmain() {\n  echo hello\n}\n{\n  main\n} >out\n", "not-a-log"},
		"version":           {"4.17.3\n", "not-a-log"},
		"deployments.yaml":  {inYAML(listOf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{}}`)), "manifest"},
		"deployments.json":  {indented(listOf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{}}`)), "manifest"},
		"picture.png":       {"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x01\x02\x03", "binary-file"},
	} {
		got := playFiles(t, map[string]string{name: c.content, "audit.log": sample(1)})
		expect.Equal(t, name, got.input, &auditsiftv1.Input{Events: 1, Requests: 1, Skipped: map[string]int64{c.reason: 1}})
	}
	cut := playFiles(t, map[string]string{"cut.log": "a banner\n" + sample(1)[:300], "audit.log": sample(1)})
	expect.Equal(t, "an audit log with no whole record", cut.input.Skipped["malformed"], 1)
	got := playFiles(t, map[string]string{"audit.log": "a banner\nof two lines\n" + sample(1)})
	expect.Equal(t, "the same lines above a log", got.input.Skipped, map[string]int64{"unrecognized": 2})
}

func TestComponentIsThatOfTheAuditEvents(t *testing.T) {
	request := func(pod string) string {
		return new(synth.Log).Call(0, synth.Call{User: "shop/web-runner", Pod: pod, Verb: "get", Resource: "pods"}).String()
	}
	otherPod := func(name string) string { return strings.Replace(podManifest, "web-7d9c6b5f4d-x2x9k", name, 1) }
	for name, c := range map[string]struct{ beside, want string }{
		"nothing gives the account":     {request(""), "shop/web "},
		"the pod's manifest":            {podManifest, "shop/web-runner shop/web-runner"},
		"a replica's manifest":          {otherPod("web-5f6b8c9d7b-b7c4z"), "shop/web-runner shop/web-runner"},
		"the pod's bound token":         {request("web-7d9c6b5f4d-x2x9k"), "shop/web-runner shop/web-runner"},
		"two workloads share it":        {listOf(podManifest, otherPod("cart-0")), "shop/web shop/web-runner"},
		"it is the namespace's default": {strings.Replace(podManifest, "web-runner", "default", 1), "shop/web shop/default"},
	} {
		got := playFiles(t, map[string]string{podLogPath: "2026-05-12T14:00:00Z it failed\n", "beside": c.beside, "audit.log": request("")})
		line := got.events[slices.IndexFunc(got.events, func(event *auditsiftv1.Event) bool { return event.Log.GetMessage() == "it failed" })].Log
		expect.Equal(t, name, line.Component+" "+line.Account, c.want)
		audit := got.events[slices.IndexFunc(got.events, func(event *auditsiftv1.Event) bool { return event.Request != nil })].Request
		expect.Equal(t, "the audit component", audit.Component, "shop/web-runner")
	}
}
