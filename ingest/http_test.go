package ingest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/batch"
	"github.com/auditsift/auditsift/internal/brokertest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/expect"
)

func post(t *testing.T, address, body string) (status int, answer string) {
	t.Helper()
	response, err := http.Post(address, "application/json", strings.NewReader(body))
	expect.OK(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	expect.OK(t, err)
	return response.StatusCode, string(content)
}

func storedBatches(t *testing.T, broker *brokertest.Broker) uint64 {
	t.Helper()
	info, err := broker.Bus.Events.Info(t.Context())
	expect.OK(t, err)
	return info.State.Msgs
}

func TestIntakeStoresBeforeItAnswers(t *testing.T) {
	broker := brokertest.Start(t)
	address := broker.Run(config.Config{}, ingest.Service).URL + "/v1/ingest/"

	status, answer := post(t, address+"Prod.eu?label=platform=aws", gzipped(eventList(sample(5))+"\nstray\n"))
	expect.Equal(t, "status", status, 200)
	expect.Equal(t, "answer", answer, `{"events":5,"requests":5,"skipped":{"unrecognized":1}}`+"\n")
	stored, err := broker.Bus.Events.GetMsg(t.Context(), 1)
	expect.OK(t, err)
	expect.Equal(t, "subject", stored.Subject, "auditsift.events._50rod_2eeu.22")
	decoded, err := batch.Decode(stored.Header, stored.Data)
	expect.OK(t, err)
	expect.Equal(t, "labels", decoded.Labels, map[string]string{"platform": "aws"})
	expect.Equal(t, "events", len(decoded.Events), 5)

	post(t, address+"Prod.eu", sample(5))
	expect.Equal(t, "batches after a resend in another form", storedBatches(t, broker), 1)
	post(t, address+"other", sample(5))
	expect.Equal(t, "batches after the same from another cluster", storedBatches(t, broker), 2)
}

func TestIntakeRefusesWithTheCause(t *testing.T) {
	broker := brokertest.Start(t)
	address := broker.Run(config.Config{}, ingest.Service).URL + "/v1/ingest/"
	for cause, request := range map[string][2]string{
		"no Kubernetes audit events": {"c", "hello"},
		"must be key=value":          {"c?label=oops", sample(1)},
		"not printable":              {"a%0Ab", sample(1)},
		"cut short":                  {"c", gzipped(sample(900))[:5000]},
	} {
		status, answer := post(t, address+request[0], request[1])
		expect.Equal(t, "status", status, 400)
		expect.Contains(t, answer, cause)
	}
	expect.Equal(t, "batches", storedBatches(t, broker), 0)
}

func TestIntakeRidesOutABrokerRestart(t *testing.T) {
	broker := brokertest.Start(t)
	running := broker.Run(config.Config{}, ingest.Service)
	statusOf := func(path string) int {
		response, err := http.Get(running.URL + path)
		expect.OK(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	broker.Stop()
	expect.Eventually(t, "it is not ready", func() bool { return statusOf("/readyz") == 503 })
	expect.Equal(t, "health", statusOf("/healthz"), 200)
	broker.Resume()
	status, _ := post(t, running.URL+"/v1/ingest/c", sample(3000))
	expect.Equal(t, "status", status, 200)
	expect.Equal(t, "events counted", running.Counter("auditsift_ingest_events_total"), 3000)
}
