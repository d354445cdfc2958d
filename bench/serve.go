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
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// server is `auditsift serve`, as a process of its own.
type server struct {
	*exec.Cmd
	address, broker, folder string
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+) nats=(\S+)`)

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
			s.address, s.broker = match[1], match[2]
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

const concurrentPosts = 4

// poster keeps a connection for each sender, as shippers do.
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

// postInterval is the event time in one post. That makes 250 to 400 events, as in a batch of the audit webhook.
func postInterval(o options) time.Duration { return time.Duration(4.8 * float64(time.Second) / o.pace) }

// sent is what a fleet has posted.
type sent struct {
	events, bytes int64
	planes        []*plane
}

func clusterName(number int) string { return fmt.Sprint("cluster-", number) }

// load posts the fleet's logs, all clusters abreast, at no more than limit events a
// second. afterRound is called with the event time reached.
func (s *server) load(ctx context.Context, o options, span time.Duration, limit float64, afterRound func(reached time.Duration)) (sent, error) {
	planes := make([]*plane, o.clusters)
	for i := range planes {
		planes[i] = newPlane(o.seed+uint64(i), false, o.pace)
	}
	var events, size atomic.Int64
	buffers := make(chan [][]byte, concurrentPosts)
	for range concurrentPosts {
		buffers <- make([][]byte, o.servers)
	}
	started := time.Now()
	for reached := postInterval(o); reached <= span; reached += postInterval(o) {
		senders := new(errgroup.Group)
		senders.SetLimit(concurrentPosts)
		for i, source := range planes {
			retry.Sleep(ctx, time.Duration(float64(events.Load())/limit*float64(time.Second))-time.Since(started))
			senders.Go(func() error {
				bodies := <-buffers
				defer func() { buffers <- bodies }()
				count := 0
				for source.now < reached {
					count += source.next(bodies)
				}
				events.Add(int64(count))
				for server, body := range bodies {
					size.Add(int64(len(body)))
					if bodies[server] = body[:0]; len(body) == 0 {
						continue
					}
					if err := s.post(clusterName(i), body); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := senders.Wait(); err != nil {
			return sent{}, err
		}
		afterRound(reached)
	}
	return sent{events.Load(), size.Load(), planes}, nil
}

// isExact reports whether a problem is a planted one, with every one of its requests counted once.
func (s sent) isExact(p *auditsiftv1.Problem) bool {
	var planted int64
	for _, each := range s.planes {
		planted += each.planted(p.Detector)
	}
	return len(p.Clusters) == len(s.planes) && p.Count == planted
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

// await waits until every event is judged, and the problems are as many as were planted and all right.
func (s *server) await(ctx context.Context, events int64, isRight func(*auditsiftv1.Problem) bool) error {
	for deadline := time.Now().Add(3 * time.Minute); ; {
		judged, err := s.metric(`auditsift_detect_events_total{detector="not-found-loop"}`)
		problems, listErr := client.Server(s.address).Problems(ctx, client.Filter{})
		if err := errors.Join(err, listErr); err != nil {
			return err
		}
		found := len(problems)
		wrong := len(slices.DeleteFunc(problems, isRight))
		if int64(judged) == events && found == len(faults) && wrong == 0 {
			return nil
		}
		if time.Now().After(deadline) || !retry.Sleep(ctx, 500*time.Millisecond) {
			return fmt.Errorf("serve disagrees: it judged %.0f of %d events, and has %d problems, of which %d are not as planted", judged, events, found, wrong)
		}
	}
}

// throughput is timed until every event is judged and every fault has its finding. Their counts, which
// are published at leisure, must then come to be exact.
func throughput(ctx context.Context, o options) (float64, error) {
	s, err := startServer(ctx, o)
	if err != nil {
		return 0, err
	}
	defer s.stop()
	var memory []string
	started, cpuBefore := time.Now(), ownCPU()
	span := time.Duration(o.minutes) * time.Minute
	posted, err := s.load(ctx, o, span, math.Inf(1), func(reached time.Duration) {
		if reached < span/5*time.Duration(len(memory)+1) {
			return
		}
		if resident, err := s.metric("process_resident_memory_bytes"); err == nil {
			memory = append(memory, fmt.Sprintf("%.0f MB at %.0f min", resident/1e6, reached.Minutes()))
		}
	})
	if err != nil {
		return 0, err
	}
	events, size, generator := posted.events, posted.bytes, ownCPU()-cpuBefore
	everywhere := func(p *auditsiftv1.Problem) bool { return len(p.Clusters) == o.clusters }
	if err := s.await(ctx, events, everywhere); err != nil {
		return 0, err
	}
	seconds := time.Since(started).Seconds()
	status, err := client.Server(s.address).Status(ctx)
	used, cpuErr := s.metric("process_cpu_seconds_total")
	peak, peakErr := s.metric("process_resident_memory_peak_bytes")
	if err := errors.Join(err, cpuErr, peakErr, s.await(ctx, events, posted.isExact)); err != nil {
		return 0, err
	}
	fmt.Printf("\nserve: %d clusters at pace %g, %d min of event time, %d events, %.0f MB\n\n| measure | result |\n|---|---|\n", o.clusters, o.pace, o.minutes, events, float64(size)/1e6)
	fmt.Printf("| events a second | %.0f, over %.0f s |\n| CPU, s | %.0f for `serve`, %.0f for the load generator |\n", float64(events)/seconds, seconds, used, generator)
	fmt.Printf("| memory | %s; peak %.0f MB |\n", strings.Join(memory, ", "), peak/1e6)
	fmt.Printf("| events on the wire and on disk | %.0f bytes each, 1/%.0f of the JSON |\n", float64(status.StoreBytes)/float64(events), float64(size)/float64(status.StoreBytes))
	return float64(events) / seconds, nil
}
