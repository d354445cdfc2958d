package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestExampleRulesPass(t *testing.T) {
	printed := output(t, "rules", "test", "../../examples/rules")
	expect.Contains(t, printed, "ok    ")
	expect.Lacks(t, printed, "has no example")
}

// mountRules lays a folder out as the kubelet does a ConfigMap, and swaps it as that does.
func mountRules(t *testing.T, folder, content string) {
	t.Helper()
	version := fmt.Sprintf("..%x", sha256.Sum256([]byte(content)))
	expect.OK(t, os.MkdirAll(filepath.Join(folder, version), 0o700))
	expect.OK(t, os.WriteFile(filepath.Join(folder, version, "rules.yaml"), []byte(content), 0o600))
	expect.OK(t, os.Symlink(version, filepath.Join(folder, "..data_tmp")))
	expect.OK(t, os.Rename(filepath.Join(folder, "..data_tmp"), filepath.Join(folder, "..data")))
	if err := os.Symlink("..data/rules.yaml", filepath.Join(folder, "rules.yaml")); !os.IsExist(err) {
		expect.OK(t, err)
	}
}

func TestRulesReloadReplayAndSurviveARestart(t *testing.T) {
	t.Parallel()
	rule := func(match, title string) string {
		return fmt.Sprintf("rules: [{name: mine, match: '%s', count: 10, window: 5m, title: %s, fix: Stop.}]", match, title)
	}
	folder, log := t.TempDir(), save(t, "audit.log", absentLoop(40))
	// One built-in, which the log gives nothing, runs while there is no rule.
	skip := "--skip=" + strings.Join(slices.DeleteFunc(builtinNames(), func(name string) bool { return name == "create-conflict-loop" }), ",")
	serve := []string{"serve", "--data-dir", t.TempDir(), "--nats-listen", "127.0.0.1:0", "--rules", folder, skip}
	server := launch(t, serve...)
	postLog(t, server, "a", absentLoop(40))
	agreesWithScan := func(count int) {
		t.Helper()
		want := scanned(t, log, "--cluster", "a", "--rules", folder, skip)
		expect.Equal(t, "findings", len(want), count)
		for _, f := range want {
			for _, evidence := range f.Evidence {
				evidence.Source = ""
			}
		}
		awaitFindings(t, server, want)
	}
	metricIs := func(line string) {
		t.Helper()
		expect.Eventually(t, line, func() bool { return strings.Contains(server.get("/metrics"), "auditsift_"+line+"\n") })
	}

	mountRules(t, folder, rule(`verb == "get"`, "First"))
	agreesWithScan(1)

	mountRules(t, folder, rule(`verb ==`, "Broken"))
	metricIs("rules_broken 1")
	postLog(t, server, "a", absentLoop(50))
	expect.Eventually(t, "the last good rule counts on", func() bool { return strings.Contains(server.get("/v1/problems"), `"count":50`) })
	expect.Contains(t, server.logged(), "rules.yaml: line 1: match: Syntax error")

	mountRules(t, folder, rule(`verb == "get"`, "Reworded"))
	metricIs("rules_broken 0")
	expect.Eventually(t, "it is reworded", func() bool { return strings.Contains(server.get("/v1/problems"), "Reworded") })
	metricIs(`detect_events_total{detector="mine"} 90`)

	server.kill()
	mountRules(t, folder, rule("false", "Retired"))
	server = launch(t, serve...)
	agreesWithScan(0)
	mountRules(t, folder, rule("responseStatus.code == 404", "Back"))
	expect.Eventually(t, "it is back", func() bool { return strings.Contains(server.get("/v1/problems"), `"count":50`) })
	server.terminate()
}
