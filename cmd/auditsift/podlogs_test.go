package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/testing/protocmp"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// podLine is one line that a container wrote.
type podLine struct {
	at        time.Time
	pod, text string
}

func (l podLine) stamp() string { return l.at.Format("2006-01-02T15:04:05.000000000Z") }

// troubledCluster is half an hour of pod logs: three faults, an API server's restart, and much that is routine.
func troubledCluster() (lines []podLine) {
	repeat := func(pod, level string, from, every, until time.Duration, message string) {
		for offset := from; offset <= until; offset += every {
			at := synth.Start.Add(offset)
			lines = append(lines, podLine{at, pod, level + at.Format("0102 15:04:05.000000") + "       1 main.go:7] " + message})
		}
	}
	const end = 30 * time.Minute
	for _, pod := range []string{"cart-7d9c5b6f4-x2x9z", "stock-0", "mailer-w5k8q"} {
		repeat(pod, "I", 0, 3*time.Second, end, "served a request")
		repeat(pod, "E", 5*time.Minute, 2*time.Second, 7*time.Minute, `Failed to watch *v1.Pod: Get "https://10.96.0.1:443/api/v1/pods": connection refused`)
	}
	repeat("cart-7d9c5b6f4-x2x9z", "E", 0, time.Minute, end, `"Reconciler error" err="the basket has no currency" namespace="shop" name="basket-7"`)
	repeat("stock-0", "W", 0, 4*time.Second, end, "ignoring a shelf with no label")
	for _, text := range []string{"panic: assignment to entry in nil map", "", "goroutine 1 [running]:", "example.org/mailer/queue.(*Queue).Add(0x0)", "\t/src/queue/queue.go:41 +0x2c"} {
		lines = append(lines, podLine{synth.Start.Add(20 * time.Minute), "mailer-w5k8q", text})
	}
	slices.SortStableFunc(lines, func(a, b podLine) int { return a.at.Compare(b.at) })
	return lines
}

// writeNodeLogs lays lines out as the kubelet does, and returns a glob for the files.
func writeNodeLogs(t *testing.T, lines []podLine) string {
	t.Helper()
	folder, contents := t.TempDir(), map[string][]byte{}
	for _, l := range lines {
		contents[l.pod] = fmt.Appendf(contents[l.pod], "%s stderr F %s\n", l.stamp(), l.text)
	}
	for pod, content := range contents {
		container := filepath.Join(folder, "shop_"+pod+"_0a1b2c3d-0000-4000-8000-000000000001", "main")
		expect.OK(t, os.MkdirAll(container, 0o700))
		expect.OK(t, os.WriteFile(filepath.Join(container, "0.log"), content, 0o600))
	}
	return filepath.Join(folder, "*", "*", "*.log")
}

// podLogShippers word a line as each config under deploy has it sent.
var podLogShippers = map[string]func(podLine) string{
	"fluent-bit": func(l podLine) string {
		return fmt.Sprintf(`{"date":%d.0,"time":%q,"stream":"stderr","_p":"F","log":%q,"kubernetes":{"pod_name":%q,"namespace_name":"shop","container_name":"main"},"hostname":"n1"}`,
			l.at.Unix(), l.stamp(), l.text, l.pod)
	},
	"vector": func(l podLine) string {
		return fmt.Sprintf(`{"file":"/var/log/pods/0.log","kubernetes":{"container_name":"main","pod_name":%q,"pod_namespace":"shop","pod_node_name":"n1"},`+
			`"message":%q,"source_type":"kubernetes_logs","stream":"stderr","timestamp":%q}`, l.pod, l.text, l.stamp())
	},
	"otlp": func(l podLine) string {
		attribute := func(key, value string) string {
			return fmt.Sprintf(`{"key":%q,"value":{"stringValue":%q}}`, key, value)
		}
		return fmt.Sprintf(`{"resourceLogs":[{"resource":{"attributes":[%s,%s,%s]},"scopeLogs":[{"scope":{},"logRecords":[{"timeUnixNano":%q,"body":{"stringValue":%q}}]}]}]}`,
			attribute("k8s.namespace.name", "shop"), attribute("k8s.pod.name", l.pod), attribute("k8s.container.name", "main"), strconv.FormatInt(l.at.UnixNano(), 10), l.text)
	},
}

func TestPodLogsFromEachShipperAreJudgedAsScanDoesAndFiledOnce(t *testing.T) {
	t.Parallel()
	jira := fake.NewJira(t, config.JiraCloud, time.Minute)
	settings := save(t, "config.yaml", fmt.Sprintf("sinks: [{name: bugs, jira: {url: %q, edition: cloud, project: OPS, user: bot@example.com, tokenFile: %q}}]",
		jira.URL, jira.Config.TokenFile))
	server := launch(t, "serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0", "--config", settings)
	lines := troubledCluster()
	glob := writeNodeLogs(t, lines)
	files, err := filepath.Glob(glob)
	expect.OK(t, err)

	launch(t, "ship", "--follow", glob, "--cluster", "ship", "--nats", server.nats, "--offsets", filepath.Join(t.TempDir(), "offsets"))
	want := scanned(t, append(files, "--cluster", "ship")...)
	var found []string
	for _, f := range want {
		found = append(found, f.Detector+" in "+f.Component)
	}
	expect.Equal(t, "scan's findings", found, []string{"log-spam in shop/stock", "reconcile-error-loop in shop/cart", "panic in shop/mailer"})

	for shipper, word := range podLogShippers {
		want = append(want, scanned(t, append(files, "--cluster", shipper)...)...)
		posts := make([]strings.Builder, 31)
		for _, l := range lines {
			posts[l.at.Sub(synth.Start)/time.Minute].WriteString(word(l) + "\n")
		}
		for minute := range posts {
			postLog(t, server, shipper, posts[minute].String())
		}
		// A retry after a lost answer.
		postLog(t, server, shipper, posts[20].String())
	}
	// Where a line was found, and so how to find it again, depends on the shipper.
	awaitFindings(t, server, want, protocmp.IgnoreFields(new(auditsiftv1.Evidence), "source", "line"), protocmp.IgnoreFields(new(auditsiftv1.Finding), "reproduce"))

	expect.Eventually(t, "three problems are filed", func() bool { return strings.Count(server.get("/v1/problems"), `"state":"delivered"`) == 3 })
	expect.Eventually(t, "each cluster's routine lines are counted, and few of them stored", func() bool {
		clusters, err := client.Server(server.http).Clusters(t.Context())
		expect.OK(t, err)
		// The panic's five lines are one entry. Of 1,803 routine lines, each pod's first in each minute is stored.
		return len(clusters) == 4 && !slices.ContainsFunc(clusters, func(c *auditsiftv1.Cluster) bool {
			return cmp.Or(c.Input.LogLines != int64(len(lines)-4), c.Input.UnstoredLogLines < 1650, len(c.Input.Skipped) > 0)
		})
	})
	server.terminate()
	expect.Equal(t, "tickets", len(jira.Tickets()), 3)
}
