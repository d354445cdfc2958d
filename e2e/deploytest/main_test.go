//go:build programs

// Package deploytest checks what is in deploy/ against Kubernetes' types, each
// file's own checker and the real binary. `task deploy` runs it.
package deploytest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	repository = "../.."
	deploy     = repository + "/deploy"
)

// binaries is the folder of auditsift and nats-server.
var binaries string

func TestMain(m *testing.M) {
	if err := withBinaries(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func withBinaries(m *testing.M) (err error) {
	binaries, err = os.MkdirTemp("", "auditsift-deploy-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(binaries)
	// These are the flags of `task build`, whose compiled packages are then used again.
	build := exec.Command("go", "-C", repository, "build", "-trimpath", "-o", binaries, "./cmd/auditsift", "github.com/nats-io/nats-server/v2")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building the binaries: %w", err)
	}
	m.Run()
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// run returns all that a program printed, and fails the test if it is missing or fails.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// eventually fails with the last error if the check never passes.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	_ = wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	must(t, last)
}
