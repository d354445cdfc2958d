package main

import (
	"bytes"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// output runs a command that must succeed.
func output(t *testing.T, args ...string) string {
	t.Helper()
	var complaints bytes.Buffer
	command := exec.CommandContext(t.Context(), "auditsift", args...)
	command.Stderr = &complaints
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("auditsift %v: %v\n%s", args, err, &complaints)
	}
	return string(printed)
}

// daemon is a service running as a process of its own.
type daemon struct {
	t          *testing.T
	command    *exec.Cmd
	http, nats string

	mutex sync.Mutex
	log   bytes.Buffer
}

func (d *daemon) Write(p []byte) (int, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.log.Write(p)
}

func (d *daemon) logged() string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.log.String()
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+) nats=(\S+)\n`)

func launch(t *testing.T, args ...string) *daemon {
	t.Helper()
	return launchProgram(t, "auditsift", args...)
}

// launchProgram returns once a program that takes --listen says that it is ready.
func launchProgram(t *testing.T, program string, args ...string) *daemon {
	t.Helper()
	d := spawn(t, program, append(args, "--listen", "127.0.0.1:0")...)
	expect.Eventually(t, d.command.String()+" is ready", func() bool { return readyLine.MatchString(d.logged()) })
	addresses := readyLine.FindStringSubmatch(d.logged())
	d.http, d.nats = addresses[1], addresses[2]
	return d
}

func spawn(t *testing.T, program string, args ...string) *daemon {
	t.Helper()
	d := &daemon{t: t, command: exec.CommandContext(t.Context(), program, args...)}
	d.command.Stderr = d
	expect.OK(t, d.command.Start())
	t.Cleanup(func() {
		d.kill()
		expect.Lacks(t, d.logged(), "DATA RACE", "panic:", "panic serving", "panicked")
		if t.Failed() {
			t.Logf("%s:\n%s", d.command, d.logged())
		}
	})
	return d
}

func (d *daemon) kill() {
	// Both fail if it has already ended.
	_ = d.command.Process.Kill()
	_ = d.command.Wait()
}

func (d *daemon) terminate() {
	d.t.Helper()
	expect.OK(d.t, d.command.Process.Signal(syscall.SIGTERM))
	expect.OK(d.t, d.command.Wait())
}

func (d *daemon) isListening() bool {
	response, err := http.Head(d.http + "/healthz")
	return err == nil && response.Body.Close() == nil
}

func (d *daemon) get(path string) string {
	d.t.Helper()
	response, err := http.Get(d.http + path)
	expect.OK(d.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.OK(d.t, err)
	expect.Equal(d.t, "status of "+path, response.StatusCode, http.StatusOK)
	return string(body)
}
