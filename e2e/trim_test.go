package main

import (
	"strings"
	"testing"
)

func TestTrimLogKeepsWhatDetectorsRead(t *testing.T) {
	const (
		opening = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Request","auditID":"1","stage":"ResponseComplete","requestURI":"/x","verb":"update",`
		times   = `"requestReceivedTimestamp":"2026-01-02T03:04:05.000000Z","stageTimestamp":"2026-01-02T03:04:05.100000Z"`
	)
	whole := opening + `"user":{"username":"a","uid":"u","groups":["g"],"extra":{"authentication.kubernetes.io/credential-id":["JTI=1"],` +
		`"authentication.kubernetes.io/pod-name":["p"]}},"objectRef":{"resource":"leases","uid":"u","resourceVersion":"7"},` +
		`"responseStatus":{"metadata":{},"code":200},"requestObject":{"holderIdentity":"laptop_1"},` + times +
		`,"annotations":{"authorization.k8s.io/decision":"allow","authorization.k8s.io/reason":"RBAC","k8s.io/removed-release":"1.37"}}` + "\n" +
		opening + `"user":{},"requestObject":"` + strings.Repeat("x", largestBody) + `",` + times + "}\n" +
		opening
	want := opening + `"user":{"username":"a","extra":{"authentication.kubernetes.io/pod-name":["p"]}},` +
		`"objectRef":{"resource":"leases","resourceVersion":"7"},"responseStatus":{"code":200},"requestObject":{"holderIdentity":"control-plane_1"},` + times +
		`,"annotations":{"authorization.k8s.io/decision":"allow","k8s.io/removed-release":"1.37"}}` + "\n" +
		opening + `"user":{},` + times + "}\n"

	got, err := trimLog([]byte(whole), "laptop", nil)
	if err != nil || string(got) != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestTrimLogRefusesPrivateText(t *testing.T) {
	for _, text := range []string{"eyJhbGc.eyJzdWI.c2ln", "/scratch/run/serving.key"} {
		if _, err := trimLog([]byte(`{"requestObject":"`+text+`"}`+"\n"), "laptop", []string{"/scratch/run"}); err == nil {
			t.Errorf("%s was let through", text)
		}
	}
}
