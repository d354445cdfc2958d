package ingest_test

import (
	"net/http"
	"testing"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestIntakeStoresBeforeItAnswers(t *testing.T) {
	in := startIntake(t)
	got := in.post("Prod.eu?label=platform=aws", gzipped(eventList(sample(5))+"\nstray\n"))
	expect.Equal(t, "status", got.StatusCode, 200)
	expect.Equal(t, "answer", got.body, `{"events":5,"requests":5,"skipped":{"unrecognized":1}}`+"\n")
	stored, err := in.broker.Bus.Events.GetMsg(t.Context(), 1)
	expect.OK(t, err)
	expect.Equal(t, "subject", stored.Subject, "auditsift.events._50rod_2eeu.22")
	decoded, err := bus.DecodeBatch(stored.Header, stored.Data)
	expect.OK(t, err)
	expect.Equal(t, "labels", decoded.Labels, map[string]string{"platform": "aws"})

	in.post("Prod.eu", sample(5))
	in.post("other", sample(5))
	expect.Equal(t, "after a resend in another form", in.stored("Prod.eu").Requests, 5)
	expect.Equal(t, "the same from another cluster", in.stored("other").Requests, 5)
	expect.Equal(t, "resent", in.Counter("auditsift_ingest_resent_batches_total"), 1)
}

func TestIntakeRefusesWithTheCause(t *testing.T) {
	in := startIntake(t)
	for cause, got := range map[string]answer{
		"no Kubernetes audit events": in.post("c", "hello"),
		"it is empty":                in.post("c", ""),
		"must be key=value":          in.post("c?label=oops", sample(1)),
		"not printable":              in.post("a%0Ab", sample(1)),
		"cut short":                  in.post("c", gzipped(sample(900))[:5000]),
		"not Snappy":                 in.post("c", sample(1), "Content-Encoding", "snappy"),
	} {
		expect.Equal(t, "status", got.StatusCode, 400)
		expect.Contains(t, got.body, cause)
	}
	expect.Equal(t, "stored", in.stored("c"), new(auditsiftv1.Input))
}

func TestHealthDoesNotDependOnTheBroker(t *testing.T) {
	in := startIntake(t)
	statusOf := func(path string) int {
		response, err := http.Get(in.URL + path)
		expect.OK(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	in.broker.Stop()
	expect.Eventually(t, "it is not ready", func() bool { return statusOf("/readyz") == 503 })
	expect.Equal(t, "health", statusOf("/healthz"), 200)
	in.broker.Resume()
	expect.Eventually(t, "it is ready again", func() bool { return statusOf("/readyz") == 200 })
}

func TestAClusterOverItsRateIsRefusedAlone(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	limit := config.RateLimit{EventsPerSecond: 1, Burst: 1000}
	in := intake{broker.Run(config.Config{Ingest: config.Ingest{RateLimit: limit}}, ingest.Service), broker, t}
	expect.Equal(t, "within the burst", in.post("noisy", sample(900)).StatusCode, 200)
	got := in.post("noisy", sample(950))
	expect.Equal(t, "over it", got.StatusCode, 429)
	expect.Contains(t, got.body, "ingest.rateLimit", "again in "+got.Header.Get("Retry-After")+" s")
	expect.Equal(t, "stored", in.stored("noisy").Requests, 900)
	expect.Equal(t, "counted", in.Counter("auditsift_ingest_rate_limited_total"), 1)
	expect.Equal(t, "another cluster, with more than the burst", in.post("quiet", sample(1500)).StatusCode, 200)
}
