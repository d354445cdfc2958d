package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestFollowSurvivesKillsRotationAndAnOutage(t *testing.T) {
	t.Parallel()
	broker, folder := brokertest.Start(t), t.TempDir()
	log := filepath.Join(folder, "audit.log")
	follow := func() *daemon {
		return launch(t, "ship", "--follow", log, "--cluster", "c", "--nats", broker.URL, "--offsets", filepath.Join(folder, "offsets"))
	}
	shipper := follow()
	const total = 4800
	for step, lines := range slices.Collect(slices.Chunk(strings.SplitAfter(absentLoop(total), "\n")[:total], 300)) {
		file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		expect.OK(t, err)
		fmt.Fprint(file, strings.Join(lines, ""))
		expect.OK(t, file.Close())
		switch step % 8 {
		case 0, 3:
			// This lands the kill between a chunk's note and its commit, or near it.
			before, _ := os.ReadFile(filepath.Join(folder, "offsets"))
			for range 50_000 {
				if now, _ := os.ReadFile(filepath.Join(folder, "offsets")); string(now) != string(before) {
					break
				}
			}
			shipper.kill()
		case 1, 6:
			expect.OK(t, os.Rename(log, fmt.Sprint(log, ".", step)))
		case 2, 4:
			shipper = follow()
		case 5:
			broker.Stop()
		case 7:
			content, err := os.ReadFile(log)
			expect.OK(t, err)
			expect.OK(t, os.WriteFile(fmt.Sprint(log, ".", step), content, 0o600))
			expect.OK(t, os.Truncate(log, 0))
			broker.Resume()
		}
	}
	launch(t, "detect", "--nats", broker.URL)
	notify := launch(t, "notify", "--nats", broker.URL)
	expect.Eventually(t, "every request has counted", func() bool { return strings.Contains(notify.get("/v1/problems"), fmt.Sprintf(`"count":%d,`, total)) })
	shipper.terminate()
	// A cluster's totals, unlike a finding, would show a request that was stored twice.
	expect.Eventually(t, "the cluster has had each once", func() bool {
		return strings.Contains(notify.get("/v1/clusters"), fmt.Sprintf(`"events":%d,"requests":%[1]d,`, total))
	})
}
