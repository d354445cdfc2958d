package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/client"
	"github.com/auditsift/auditsift/internal/retry"
	"github.com/auditsift/auditsift/internal/synth"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// server is `auditsift serve`, as a process of its own.
type server struct {
	*exec.Cmd
	address, folder string
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+)`)

func startServer(ctx context.Context, o options) (*server, error) {
	folder, err := os.MkdirTemp(o.folder, "data-")
	if err != nil {
		return nil, err
	}
	s := &server{Cmd: exec.CommandContext(ctx, o.auditsift, "serve", "--data-dir", folder, "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0"), folder: folder}
	logged, err := s.StderrPipe()
	if err == nil {
		err = s.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(logged); lines.Scan(); {
		if match := readyLine.FindStringSubmatch(lines.Text()); match != nil {
			s.address = match[1]
			go func() { _, _ = io.Copy(os.Stderr, logged) }() // It ends with the process.
			return s, nil
		}
	}
	return nil, errors.Join(errors.New("serve ended before it was ready"), s.Wait())
}

func (s *server) stop() {
	// Its data is of no further use, and both fail only if it has already ended.
	_ = s.Process.Kill()
	_ = s.Wait()
	_ = os.RemoveAll(s.folder)
}

// metric adds up every series of a name.
func (s *server) metric(name string) (sum float64, err error) {
	response, err := http.Get(s.address + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, name) {
			value, _ := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64) // What is no number adds nothing.
			sum += value
		}
	}
	return sum, nil
}

func (s *server) post(cluster string, body []byte) error {
	response, err := http.Post(s.address+"/v1/ingest/"+cluster, "application/json", bytes.NewReader(body))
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

// postMinutes is how much event time one post holds: about the 400 events of the audit webhook's batch.
const postMinutes = 4

// load posts the fleet's logs, all clusters abreast, at no more than limit events a
// second. afterRound is called with the event time reached.
func (s *server) load(ctx context.Context, o options, minutes int, limit float64, afterRound func(minute int)) (events, size int64, err error) {
	planes := make([]*plane, o.clusters)
	for i := range planes {
		planes[i] = newPlane(o.seed+uint64(i), false, o.pace)
	}
	var sent, sentBytes atomic.Int64
	started := time.Now()
	for minute := postMinutes; minute <= minutes; minute += postMinutes {
		senders := new(errgroup.Group)
		senders.SetLimit(4)
		for i, source := range planes {
			retry.Sleep(ctx, time.Duration(float64(sent.Load())/limit*float64(time.Second))-time.Since(started))
			senders.Go(func() error {
				body := make([]byte, 0, 1<<20)
				for source.now.Before(origin.Add(time.Duration(minute) * time.Minute)) {
					var records int
					body, records = source.next(body)
					sent.Add(int64(records))
				}
				sentBytes.Add(int64(len(body)))
				return s.post(fmt.Sprint("cluster-", i), body)
			})
		}
		if err := senders.Wait(); err != nil {
			return 0, 0, err
		}
		afterRound(minute)
	}
	return sent.Load(), sentBytes.Load(), nil
}

func ownCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for the process itself.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func serve(ctx context.Context, o options) error {
	rate, err := throughput(ctx, o)
	if err != nil {
		return err
	}
	return delay(ctx, o, rate/2)
}

// throughput is timed until every detector has judged every event, and every fault has its finding.
func throughput(ctx context.Context, o options) (float64, error) {
	s, err := startServer(ctx, o)
	if err != nil {
		return 0, err
	}
	defer s.stop()
	var memory []string
	started, cpuBefore := time.Now(), ownCPU()
	events, size, err := s.load(ctx, o, o.minutes, math.Inf(1), func(minute int) {
		if resident, err := s.metric("process_resident_memory_bytes"); err == nil && minute%(3*postMinutes) == 0 {
			memory = append(memory, fmt.Sprintf("%.0f MB at %d min", resident/1e6, minute))
		}
	})
	if err != nil {
		return 0, err
	}
	generator := ownCPU() - cpuBefore
	for deadline := time.Now().Add(3 * time.Minute); ; {
		judged, err := s.metric(`auditsift_detect_events_total{detector="not-found-loop"}`)
		problems, listErr := client.Server(s.address).Problems(ctx, client.Filter{})
		if err := errors.Join(err, listErr); err != nil {
			return 0, err
		}
		everywhere := slices.DeleteFunc(slices.Clone(problems), func(p *auditsiftv1.Problem) bool {
			return len(p.Clusters) != o.clusters || faults[p.Detector].verb == ""
		})
		if int64(judged) == events && len(everywhere) == len(faults) && len(problems) == len(faults) {
			break
		}
		if time.Now().After(deadline) || !retry.Sleep(ctx, 500*time.Millisecond) {
			return 0, fmt.Errorf("serve disagrees: it judged %.0f of %d events, and has %d problems, of which %d are the planted ones in every cluster", judged, events, len(problems), len(everywhere))
		}
	}
	seconds := time.Since(started).Seconds()
	status, err := client.Server(s.address).Status(ctx)
	used, cpuErr := s.metric("process_cpu_seconds_total")
	peak, peakErr := s.metric("process_resident_memory_peak_bytes")
	if err := errors.Join(err, cpuErr, peakErr); err != nil {
		return 0, err
	}
	fmt.Printf("\nserve: %d clusters, %d min of event time, %d events, %.0f MB\n\n| measure | result |\n|---|---|\n", o.clusters, o.minutes, events, float64(size)/1e6)
	fmt.Printf("| events a second | %.0f, over %.0f s |\n| CPU, s | %.0f for `serve`, %.0f for the load generator |\n", float64(events)/seconds, seconds, used, generator)
	fmt.Printf("| memory | %s; peak %.0f MB |\n", strings.Join(memory, ", "), peak/1e6)
	fmt.Printf("| events on the wire and on disk | %.0f bytes each, 1/%.0f of the JSON |\n", float64(status.StoreBytes)/float64(events), float64(size)/float64(status.StoreBytes))
	return float64(events) / seconds, nil
}

// delay posts, beside the load, one fault after another that is whole in its post.
func delay(ctx context.Context, o options, limit float64) error {
	const probes, loadMinutes = 200, 4 * postMinutes
	s, err := startServer(ctx, o)
	if err != nil {
		return err
	}
	defer s.stop()
	loading, stop := context.WithCancel(ctx)
	defer stop()
	var delays []float64
	var mutex sync.Mutex
	probers := new(errgroup.Group)
	probe := func(number int) error {
		name, cluster := fmt.Sprint("probe/number-", number), fmt.Sprint("cluster-", number%o.clusters)
		call := synth.Call{User: name, Verb: "update", Resource: "pods", Name: "p", Code: http.StatusConflict}
		started := time.Now()
		err := s.post(cluster, []byte((&synth.Log{Origin: origin}).Repeat(0, 30*time.Second, 10, call).String()))
		for found := false; err == nil && !found && retry.Sleep(ctx, 50*time.Millisecond); {
			var problems []*auditsiftv1.Problem
			problems, err = client.Server(s.address).Problems(ctx, client.Filter{Detector: "update-conflict-loop", Cluster: cluster})
			found = slices.ContainsFunc(problems, func(p *auditsiftv1.Problem) bool { return p.Component == name })
		}
		mutex.Lock()
		defer mutex.Unlock()
		delays = append(delays, time.Since(started).Seconds())
		return err
	}
	probers.Go(func() error {
		for number := 0; number < probes && retry.Sleep(loading, 200*time.Millisecond); number++ {
			probers.Go(func() error { return probe(number) })
		}
		return nil
	})
	_, _, err = s.load(ctx, o, loadMinutes, limit, func(int) {})
	if stop(); errors.Join(err, probers.Wait()) != nil {
		return errors.Join(err, probers.Wait())
	}
	fmt.Printf("| delay to a finding, at %.0f events a second | median %.2f s, 99th percentile %.2f s, of %d |\n", limit, quantile(delays, 0.5), quantile(delays, 0.99), len(delays))
	return nil
}
