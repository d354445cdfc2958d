package runaway_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/runaway"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, runaway.Detector, log.FS("audit.log"))
}

func numbered(log *synth.Log, from time.Duration, count int, user, verb, resource, stem string) *synth.Log {
	return log.Vary(from, 6*time.Second, count, synth.Call{User: user, Verb: verb, Resource: resource, Namespace: "shop"}, func(i int, c *synth.Call) {
		if stem != "" {
			c.Name = fmt.Sprintf("%s-%x", stem, 0x11a00+i)
		}
	})
}

func nearMisses() *synth.Log {
	log := numbered(new(synth.Log), 0, 150, "kube-system/job-controller", "create", "pods", "render")
	numbered(log, 0, 80, "kube-system/replicaset-controller", "create", "pods", "web")
	numbered(log, 0, 150, "ci/runner", "create", "jobs.batch", "build")
	numbered(log, 3*time.Minute, 120, "kube-system/ttl-after-finished-controller", "delete", "jobs.batch", "build")
	numbered(log, 0, 150, "ci/runner", "create", "configmaps", "")
	numbered(log, time.Minute, 140, "ci/runner", "delete", "configmaps", "scratch")
	numbered(log, 0, 150, "ci/runner", "create", "secrets", "key")
	log.Call(10*time.Minute, synth.Call{User: "ci/runner", Verb: "deletecollection", Resource: "secrets", Namespace: "shop"})
	for _, resource := range []string{"events", "tokenreviews.authentication.k8s.io", "serviceaccounts/token"} {
		numbered(log, 0, 150, "ci/runner", "create", resource, "")
	}
	return log
}

func TestObjectsPileUp(t *testing.T) {
	log := numbered(nearMisses(), 0, 140, "certs/issuer", "create", "orders.example.com", "web-tls")
	numbered(log, 0, 10, "certs/issuer", "delete", "orders.example.com", "web-tls")
	numbered(log, 0, 140, "certs/issuer", "delete", "orders.example.com", "other")
	f := run(t, log).One(t)
	expect.Equal(t, "targets", f.Targets, []*detectors.Target{{Verb: "create", ApiGroup: "example.com", Resource: "orders", Namespace: "shop", Name: "web-tls-*", Code: 201, Count: 140}})
	expect.Contains(t, f.Fix, "count/orders.example.com")
}

func TestCreatesLoggedWithoutAName(t *testing.T) {
	log := numbered(new(synth.Log), 0, 140, "kube-system/replicaset-controller", "create", "pods", "")
	numbered(numbered(log, 0, 140, "ci/runner", "create", "pods", "build"), time.Second, 140, "ci/runner", "delete", "pods", "build")
	expect.Equal(t, "count", run(t, log).One(t).Count, 140)
}

func TestCleanUpThatStopsAfterHours(t *testing.T) {
	log := numbered(new(synth.Log), 0, 1600, "ci/runner", "create", "jobs.batch", "build")
	run(t, numbered(log, time.Minute, 1200, "ci/runner", "delete", "jobs.batch", "build")).One(t)
}

func TestScaleUpThatEndsAndTokensThatExpire(t *testing.T) {
	log := numbered(new(synth.Log), 0, 150, "kube-system/replicaset-controller", "create", "pods", "web")
	run(t, numbered(log, 0, 300, "auth/oauth", "create", "oauthaccesstokens.oauth.openshift.io", "")).Quiet(t)
}

func TestRandomWordInTheMiddleOfAName(t *testing.T) {
	words := []string{"bcdfg", "x7kqp", "deadbeef", "a1b2"}
	log := new(synth.Log).Vary(0, 6*time.Second, 140, synth.Call{User: "a/b", Verb: "create", Resource: "pods", Namespace: "shop"}, func(i int, c *synth.Call) {
		c.Name = fmt.Sprint("my-build-", words[i%len(words)], "-pod-", i)
	})
	log.Call(time.Minute, synth.Call{User: "c/d", Verb: "deletecollection", Resource: "pods", Namespace: "shop"})
	f := run(t, log).One(t)
	expect.Equal(t, "stem and count", fmt.Sprint(f.Targets[0].Name, f.Count), "my-build-*140")
}
