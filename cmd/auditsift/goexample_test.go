package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// buildGoExample copies the example into a module of another name, where the
// compiler refuses internal packages, and returns its program.
func buildGoExample(t *testing.T) string {
	t.Helper()
	const auditsift = "github.com/auditsift/auditsift"
	root, err := filepath.Abs("../..")
	expect.OK(t, err)
	module := t.TempDir()
	expect.OK(t, os.CopyFS(module, os.DirFS(filepath.Join(root, "examples", "go-detector"))))
	// With the same requirements, all that it needs is in the module cache.
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(root, name))
		expect.OK(t, err)
		expect.OK(t, os.WriteFile(filepath.Join(module, name), content, 0o600))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/drains", "-require=" + auditsift + "@v0.0.0", "-replace=" + auditsift + "=" + root},
		{"test", "."},
		{"build", "-o", "drains", "."},
	} {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = module, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		if printed, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, printed)
		}
	}
	return filepath.Join(module, "drains")
}

// awaitCustomFinding waits until a detector has one finding in all, and it is as wanted.
func awaitCustomFinding(t *testing.T, server *daemon, detector string, wanted func(*auditsiftv1.Finding) bool) *auditsiftv1.Finding {
	t.Helper()
	var findings []*auditsiftv1.Finding
	expect.Eventually(t, detector+" has the finding", func() bool {
		var err error
		findings, err = client.Server(server.http).Findings(t.Context(), client.Filter{Detector: detector})
		expect.OK(t, err)
		return len(findings) == 1 && wanted(findings[0])
	})
	return findings[0]
}

func counting(count int64) func(*auditsiftv1.Finding) bool {
	return func(f *auditsiftv1.Finding) bool { return f.Count == count }
}

func TestGoExampleJudgesYesterdayFromAnotherModule(t *testing.T) {
	t.Parallel()
	drains := buildGoExample(t)
	server := launch(t, "serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0")
	yesterday := time.Now().Add(-24 * time.Hour)
	refusals := func(from time.Duration) string {
		return (&synth.Log{Origin: yesterday}).Repeat(from, 10*time.Second, 30, synth.Call{
			User: "ops/drainer", Verb: "create", Resource: "pods/eviction", Namespace: "shop", Name: "db-0",
			Code: 429, Message: "Cannot evict pod as it would violate the pod's disruption budget.",
		}).String()
	}
	postLog(t, server, "prod", refusals(0))

	// Five minutes of refusals are a fault only by these thresholds.
	settings := filepath.Join(t.TempDir(), "config.yaml")
	expect.OK(t, os.WriteFile(settings, []byte("detectors:\n  not-found-loop: {minRequests: 50}\n  stuck-drain: {minDuration: 2m, minMinutes: 3}\n"), 0o600))
	detector := launchProgram(t, drains, "--nats", server.nats, "--config", settings)
	f := awaitCustomFinding(t, server, "stuck-drain", counting(30))
	expect.Equal(t, "finding", []string{f.Cluster, f.Title}, []string{"prod", "ops/drainer cannot drain past a disruption budget"})
	expect.Contains(t, detector.get("/readyz"), "ok")
	expect.Contains(t, detector.get("/metrics"), `auditsift_detect_events_total{detector="stuck-drain"} 30`)

	detector.terminate()
	postLog(t, server, "prod", refusals(5*time.Minute))
	detector = launchProgram(t, drains, "--nats", server.nats, "--config", settings)
	awaitCustomFinding(t, server, "stuck-drain", counting(60))
	expect.Contains(t, detector.get("/metrics"), `auditsift_detect_events_total{detector="stuck-drain"} 30`)
}
