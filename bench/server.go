package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// server is `auditsift serve`, running as a child process.
type server struct {
	*exec.Cmd
	// address is the URL of the HTTP API.
	address string
	// broker is the URL of the embedded NATS server.
	broker string
	// folder holds the store, and is removed by stop.
	folder string
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+) nats=(\S+)`)

// startServer starts serve on free ports with an empty store, and returns once the server is ready.
func startServer(ctx context.Context, o options) (*server, error) {
	folder, err := os.MkdirTemp(o.folder, "data-")
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, o.auditsift, "serve", "--data-dir", folder, "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
	s := &server{Cmd: command, folder: folder}
	logged, err := s.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(logged)
	for lines.Scan() {
		if match := readyLine.FindStringSubmatch(lines.Text()); match != nil {
			s.address, s.broker = match[1], match[2]
			go func() { _, _ = io.Copy(os.Stderr, logged) }() // The copy ends when the process does.
			return s, nil
		}
	}
	return nil, errors.Join(errors.New("serve ended before it was ready"), s.Wait())
}

func (s *server) stop() {
	// The store is discarded, so there is no need for a graceful stop. The errors only say that the process has ended.
	_ = s.Process.Kill()
	_ = s.Wait()
	_ = os.RemoveAll(s.folder)
}

// metric returns the sum of the series in /metrics whose line begins with name.
func (s *server) metric(name string) (sum float64, err error) {
	response, err := http.Get(s.address + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if line := lines.Text(); strings.HasPrefix(line, name) {
			value, _ := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64) // A value that is not a number counts as 0.
			sum += value
		}
	}
	return sum, nil
}

const concurrentPosts = 4

// poster keeps a connection open for each sender, as shippers do.
var poster = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * concurrentPosts}}

func (s *server) post(cluster string, body []byte) error {
	response, err := poster.Post(s.address+"/v1/ingest/"+cluster, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the intake answered %s: %s", response.Status, answer)
	}
	return err
}
