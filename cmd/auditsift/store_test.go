package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
)

func serveOn(t *testing.T, folder string, more ...string) *daemon {
	t.Helper()
	return launch(t, append([]string{"serve", "--data-dir", folder, "--nats-listen", "127.0.0.1:0"}, more...)...)
}

func post(t *testing.T, server *daemon, log string) {
	t.Helper()
	response, err := http.Post(server.http+"/v1/ingest/prod", "application/json", strings.NewReader(log))
	expect.OK(t, err)
	response.Body.Close()
	expect.Equal(t, "status", response.StatusCode, http.StatusOK)
}

func awaitOutput(t *testing.T, server *daemon, command string, parts ...string) {
	t.Helper()
	printed := ""
	defer func() { expect.Contains(t, printed, parts...) }()
	expect.Eventually(t, command+" shows what it should", func() bool {
		printed = output(t, append(strings.Fields(command), "--server", server.http)...)
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(printed, part) })
	})
}

// fillStore leaves a problem with a ticket and a mute.
func fillStore(t *testing.T, server *daemon) {
	t.Helper()
	post(t, server, absentLoop(200))
	awaitOutput(t, server, "problems", "200 requests", "OPS-1")
	addMute(t, server)
}

func addMute(t *testing.T, server *daemon) {
	t.Helper()
	output(t, "mute", "--cluster", "ci-*", "--until", "2999-01-01", "--reason", "load tests", "--server", server.http)
}

func jiraOnly(t *testing.T, jira *fake.Jira) string {
	t.Helper()
	return save(t, "config.yaml", "notify: {gather: 100ms}\nsinks:\n"+strings.Replace(jiraYAML(jira, ""), "timeout: 500ms, ", "", 1))
}

func TestBackupSurvivesATotalLoss(t *testing.T) {
	t.Parallel()
	// This Jira's search never finds anything, so only the backup knows the ticket.
	jira, backup := fake.NewJira(t, config.JiraCloud, time.Hour), filepath.Join(t.TempDir(), "backup.json")
	settings := jiraOnly(t, jira)
	lost := serveOn(t, t.TempDir(), "--config", settings, "--sync", "always", "--only", "not-found-loop")
	fillStore(t, lost)
	expect.Contains(t, output(t, "backup", backup, "--nats", lost.nats), "1 finding, 1 delivery record and 1 mute")
	lost.kill()

	server := serveOn(t, t.TempDir(), "--config", settings, "--only", "not-found-loop")
	expect.Contains(t, output(t, "restore", backup, "--nats", server.nats), "Restored 1 finding,")
	expect.Contains(t, output(t, "restore", backup, "--nats", server.nats), "Restored 0 findings, 0 delivery records and 0 mutes")
	awaitOutput(t, server, "problems", "200 requests", "OPS-1", "active")
	awaitOutput(t, server, "mute list", "load tests")

	post(t, server, new(synth.Log).Repeat(time.Hour, time.Minute, 90, synth.Call{User: "a/b", Verb: "get", Path: "/version"}).String())
	awaitOutput(t, server, "problems", "ended")
	post(t, server, (&synth.Log{Origin: synth.Start.Add(3 * time.Hour)}).
		Repeat(0, 5*time.Second, 150, synth.Call{User: "ops/driver", Verb: "get", Resource: "configmaps", Name: "cloud", Code: 404}).String())
	awaitOutput(t, server, "problems", "150 requests", "active")
	expect.Equal(t, "tickets", len(jira.Tickets()), 1)

	for want, content := range map[string]string{
		"no whole backup": `{"auditsiftBackup":2,"findings":{`, "not from auditsift backup": `{"findings":null}`,
		"upgrade auditsift": `{"auditsiftBackup":99}`, "damaged": `{"auditsiftBackup":2,"mutes":{"a":[]}}`,
	} {
		printed, status := attempt(t, "restore", save(t, "bad.json", content), "--nats", server.nats)
		expect.Contains(t, fmt.Sprint("exit ", status, printed), "exit 2", want)
	}
}

func TestStatusTellsOfSilenceLagAndGaps(t *testing.T) {
	t.Parallel()
	broker, chat := brokertest.Start(t), fake.NewSlack(t)
	settings := save(t, "config.yaml", "store: {events: {maxAge: 4s}}\nnotify: {silentAfter: 2s}\nroutes: [{sinks: []}]\nsinks:\n"+
		strings.Replace(slackYAML("chat", chat), "timeout: 500ms, ", "", 1))
	start := func(args ...string) *daemon {
		return launch(t, append(args, "--nats", broker.URL, "--config", settings)...)
	}
	intake, notifier, detector := start("ingest"), start("notify"), start("detect", "not-found-loop")
	post(t, intake, "no event\n"+absentLoop(200))
	awaitOutput(t, notifier, "status", "1 cluster silent", "not-found-loop", "The events take")
	expect.Eventually(t, "the silence is announced", func() bool { return strings.Contains(fmt.Sprint(chat.Messages()), "1 cluster: prod") })
	expect.Lacks(t, output(t, "status", "--server", notifier.http), "Nothing was dropped")

	detector.terminate()
	post(t, intake, strings.TrimPrefix(absentLoop(210), absentLoop(200)))
	awaitOutput(t, notifier, "status -o json", `"lagSeconds"`)
	awaitOutput(t, notifier, "status", "1 detector with a gap")
	detector = start("detect", "not-found-loop")
	expect.Eventually(t, "the detector says so too", func() bool { return strings.Contains(detector.logged(), "expired before they were judged") })
	response, err := http.Get(notifier.http + "/metrics")
	expect.OK(t, err)
	defer response.Body.Close()
	gauges, err := io.ReadAll(response.Body)
	expect.OK(t, err)
	expect.Contains(t, string(gauges), `auditsift_cluster_silent{cluster="prod"} 1`, "auditsift_clusters_silent 1\n",
		`auditsift_detector_missed_batches{detector="not-found-loop"} `, "auditsift_store_used_ratio")

	detector.terminate()
	output(t, "detectors", "forget", "not-found-loop", "--server", notifier.http)
	awaitOutput(t, notifier, "status", "No detector has run yet")
	awaitOutput(t, notifier, "problems", "No problems")
}
