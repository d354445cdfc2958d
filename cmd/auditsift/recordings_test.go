//go:build recordings

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// The scorer checks scan against the labelled recordings. This checks ship and
// serve against scan, and against each recording's count of requests.
func TestRecordingsThroughShipAndServe(t *testing.T) {
	shared := os.Getenv("AUDITSIFT_TEST_SHARED")
	var cases []string
	for _, set := range []string{"recordings/cases", "recordings/field", "recordings/forms", "public", "reports", "real"} {
		found, err := filepath.Glob(filepath.Join(shared, set, "*", "logs"))
		cases = append(cases, found...)
		if err != nil || len(found) == 0 {
			t.Fatalf("AUDITSIFT_TEST_SHARED=%q must name the folder that holds %s", shared, set)
		}
	}
	server := launch(t, "serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0")
	var want []*auditsiftv1.Finding
	for _, logs := range cases {
		folder := filepath.Dir(logs)
		var expected struct {
			Requests *int64
			Refused  bool
		}
		content, err := os.ReadFile(filepath.Join(folder, "expected.json"))
		expect.OK(t, err)
		expect.OK(t, json.Unmarshal(content, &expected))
		if expected.Refused {
			continue
		}
		name := filepath.Base(folder)
		want = append(want, scanned(t, logs, "--cluster", name)...)
		output(t, "ship", logs, "--cluster", name, "--nats", server.nats)
		expect.Eventually(t, "all requests of "+name+" have arrived", func() bool {
			clusters, err := client.Server(server.http).Clusters(t.Context())
			expect.OK(t, err)
			return slices.ContainsFunc(clusters, func(c *auditsiftv1.Cluster) bool {
				return c.Name == name && (expected.Requests == nil || c.Input.Requests == *expected.Requests)
			})
		})
	}
	awaitFindings(t, server, want)
}

func TestRecordingQueried(t *testing.T) {
	logs := filepath.Join(os.Getenv("AUDITSIFT_TEST_SHARED"), "recordings", "cases", "not-found", "logs")
	expect.Contains(t, output(t, "query", "-f", logs, "--user=system:serviceaccount:*", "--failed-only", "-otop", "--by=resource"), "\n3898x                v1/configmaps\n")
}
