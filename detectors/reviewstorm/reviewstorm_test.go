package reviewstorm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/reviewstorm"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, reviewstorm.Detector, log.FS("audit.log"))
}

const (
	access = "subjectaccessreviews.authorization.k8s.io"
	self   = "selfsubjectaccessreviews.authorization.k8s.io"
	token  = "tokenreviews.authentication.k8s.io"
	count  = 450
)

func review(user, resource, body string) synth.Call {
	return synth.Call{User: user, Verb: "create", Resource: resource, Request: body}
}

func asks(who string) string {
	return `{"spec":{"user":"` + who + `","resourceAttributes":{"verb":"get","resource":"pods","namespace":"shop"}}}`
}

func nearMisses() *synth.Log {
	return new(synth.Log).
		Vary(0, time.Second, count, review("a/gateway", access, ""), func(i int, c *synth.Call) { c.Request = asks(fmt.Sprint("user-", i%60)) }).
		Repeat(0, time.Second, count, review("a/gateway", token, "")).
		Repeat(0, time.Second, count, review("a/aggregated", access, "")).Repeat(0, time.Second, count, review("a/aggregated", token, "")).
		Repeat(0, 2*time.Second, count/2, synth.Review("a/scraped", "/metrics")).Repeat(0, 2*time.Second, count/2, review("a/scraped", token, "")).
		Repeat(0, time.Second, count, synth.Review("a/probed", "/healthz"))
}

func TestSameQuestionAgainAndAgain(t *testing.T) {
	result := run(t, nearMisses().Repeat(0, 2*time.Second, 200, review("a/uncached", access, asks("dev"))))
	expect.Contains(t, result.One(t).Actual, `It asks "dev get pods shop" 200 times.`)
	expect.Contains(t, result.BlindSpots, "request body")
}

func TestReviewsWithoutBodies(t *testing.T) {
	for resource, fix := range map[string]string{self: "once at start-up", token: "hash of the token"} {
		f := run(t, new(synth.Log).Repeat(0, time.Second/2, 2*count, review("a/uncached", resource, ""))).One(t)
		expect.Equal(t, "count", f.Count, 2*count)
		expect.Contains(t, f.Fix, fix)
	}
}
