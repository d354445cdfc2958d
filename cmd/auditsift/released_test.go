package main

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/proto/subject"
)

func TestReleasedRoutes(t *testing.T) {
	t.Parallel()
	server := serveOn(t, t.TempDir(), "--only", "not-found-loop")
	for _, route := range releasedLines(t, "routes.txt") {
		if !hasRoute(t, server, route) {
			t.Errorf("released, but no longer served: %s", route)
		}
	}
	// The check above proves nothing unless a missing path and a missing method are noticed.
	for _, route := range []string{"GET /v1/never-released", "PUT /v1/findings"} {
		expect.Equal(t, route+" is served", hasRoute(t, server, route), false)
	}
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// hasRoute reports whether a request for a pattern such as "GET /v1/problems/{id}" reaches a handler.
// A handler's own 404, for an unknown id, is JSON, while the router's is plain text.
func hasRoute(t *testing.T, server *daemon, route string) bool {
	t.Helper()
	method, pattern, _ := strings.Cut(route, " ")
	path := pathParameter.ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "example")
	request, err := http.NewRequestWithContext(t.Context(), method, server.http+path, nil)
	expect.OK(t, err)
	response, err := http.DefaultClient.Do(request)
	expect.OK(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.OK(t, err)
	return response.StatusCode != http.StatusMethodNotAllowed && string(body) != "404 page not found\n"
}

var writeStoreWith = flag.String("write-store-with", "", "add a store from this `binary`, named for its commit; see .ci/record-store")

const storesFolder = "testdata/stores"

// Each file in testdata/stores was written by an earlier version, and is never rewritten.
func TestStoresOfEveryFormatOpen(t *testing.T) {
	t.Parallel()
	if *writeStoreWith != "" {
		writeStore(t, *writeStoreWith)
	}
	for format := 1; format <= bus.Format; format++ {
		stores, err := filepath.Glob(fmt.Sprintf("%s/format-%d[^0-9]*", storesFolder, format))
		expect.OK(t, err)
		if len(stores) == 0 {
			t.Errorf("%s has no store of format %d; add one with .ci/record-store COMMIT", storesFolder, format)
		}
		for _, store := range stores {
			t.Run(filepath.Base(store), func(t *testing.T) { checkStoreOpensWhole(t, store, format) })
		}
	}
}

func checkStoreOpensWhole(t *testing.T, store string, format int) {
	folder := t.TempDir()
	archive, err := zip.OpenReader(store)
	expect.OK(t, err)
	defer archive.Close()
	expect.OK(t, os.CopyFS(folder, archive))
	// This ticket has no label that a search could find, so only the store links the problem to it.
	jira := fake.NewJira(t, config.JiraCloud, 0)
	jira.Write("The ticket that the store knows")
	settings := "notify: {gather: 100ms}\nstore: {events: {maxAge: 876000h}}\nsinks:\n" +
		strings.Replace(jiraYAML(jira, ""), "timeout: 500ms, ", "", 1)
	server := serveOn(t, folder, "--config", save(t, "config.yaml", settings))

	awaitOutput(t, server, "findings -o json", `"not-found-loop"`, `"ops/driver"`, `"count": 200`)
	awaitOutput(t, server, "problems", "ops/driver", "200 requests", "OPS-1")
	awaitClusterRequests(t, server, 200)
	if hasMutes(format) {
		awaitOutput(t, server, "mute list", "load tests")
	}

	// New events continue the old loop's count. Where loopStateIsKept, the store has
	// no events left, so only the detector's stored state can supply that count.
	post(t, server, strings.TrimPrefix(absentLoop(210), absentLoop(200)))
	awaitOutput(t, server, "problems", "210 requests", "OPS-1")
	awaitClusterRequests(t, server, 210)

	// By the time that a later problem has its ticket, a duplicate for the old problem would have been filed too.
	later := synth.Call{User: "ops/later", Verb: "get", Resource: "secrets", Namespace: "ops", Name: "key", Code: http.StatusNotFound}
	postLog(t, server, "staging", new(synth.Log).Repeat(0, 5*time.Second, 150, later).String())
	awaitOutput(t, server, "problems", "ops/later", "OPS-1", "OPS-2")
	server.terminate()
	expect.Equal(t, "tickets", len(jira.Tickets()), 2)
}

// hasMutes reports whether the releases that wrote a format could mute a problem.
func hasMutes(format int) bool { return format >= 2 }

// loopStateIsKept reports whether not-found-loop still reads the state that a format holds. Its StateVersion
// rose after format 1, so on opening such a store the detector rebuilds its state from the retained events.
func loopStateIsKept(format int) bool { return format >= 2 }

func awaitClusterRequests(t *testing.T, server *daemon, count int) {
	t.Helper()
	expect.Eventually(t, fmt.Sprint("the cluster has ", count, " requests"), func() bool {
		return strings.Contains(server.get("/v1/clusters"), fmt.Sprintf(`"requests":%d,`, count))
	})
}

// writeStore has a released binary store a problem with a ticket, and a mute, and adds that store to testdata.
// It uses only the flags and config keys that every release has.
func writeStore(t *testing.T, binary string) {
	folder := t.TempDir()
	settings := lenientJiraConfig(t)
	serve := []string{"serve", "--data-dir", folder, "--nats-listen", "127.0.0.1:0", "--config", settings}

	server := launchProgram(t, binary, serve...)
	post(t, server, absentLoop(200))
	awaitOutput(t, server, "problems", "200 requests", "OPS-1")
	awaitClusterRequests(t, server, 200)
	events := openStream(t, connectTo(t, server), subject.EventsStream).CachedInfo().Config
	format, err := strconv.Atoi(events.Metadata["auditsift.format"])
	expect.OK(t, err)
	if hasMutes(format) {
		addMute(t, server)
	}
	server.terminate()

	// The first run wrote its last checkpoints as it stopped. Messages in the streams would expire later,
	// so they are now either removed or kept for ever, and the test checks the same thing on any date.
	server = launchProgram(t, binary, serve...)
	client := connectTo(t, server)
	expect.OK(t, openStream(t, client, subject.FindingsStream).Purge(t.Context()))
	if loopStateIsKept(format) {
		expect.OK(t, openStream(t, client, subject.EventsStream).Purge(t.Context()))
	} else {
		events.MaxAge = 0
		_, err = client.UpdateStream(t.Context(), events)
		expect.OK(t, err)
	}
	server.terminate()

	path := fmt.Sprintf("%s/format-%d-%s.zip", storesFolder, format, filepath.Base(binary))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	expect.OK(t, err)
	archive := zip.NewWriter(file)
	expect.OK(t, archive.AddFS(os.DirFS(folder)))
	expect.OK(t, errors.Join(archive.Close(), file.Close()))
}

// lenientJiraConfig starts a Jira whose search finds nothing and whose new ticket is OPS-1, and returns
// a config file for it. fake.Jira will not do, because it refuses the searches of older releases.
func lenientJiraConfig(t *testing.T) string {
	t.Helper()
	jira := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if strings.HasSuffix(r.URL.Path, "/issue") {
			w.WriteHeader(http.StatusCreated)
		}
		fmt.Fprint(w, `{"issues":[],"id":"10001","key":"OPS-1"}`)
	}))
	t.Cleanup(jira.Close)
	return save(t, "config.yaml", fmt.Sprintf(`notify: {gather: 100ms}
sinks:
  - {name: bugs, jira: {url: %q, edition: cloud, project: OPS, user: bot@example.com, tokenFile: %q}}
`, jira.URL, save(t, "token", fake.JiraToken)))
}

func connectTo(t *testing.T, server *daemon) jetstream.JetStream {
	t.Helper()
	connection, err := nats.Connect(server.nats, nats.NoReconnect())
	expect.OK(t, err)
	t.Cleanup(connection.Close)
	client, err := jetstream.New(connection)
	expect.OK(t, err)
	return client
}

func openStream(t *testing.T, client jetstream.JetStream, name string) jetstream.Stream {
	t.Helper()
	stream, err := client.Stream(t.Context(), name)
	expect.OK(t, err)
	return stream
}
