package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// ownCPU returns the CPU seconds that this process, the load generator, has used.
func ownCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // The call cannot fail for the process itself.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// serve measures the server's highest throughput, and then its delay at half of that rate.
func serve(ctx context.Context, o options) error {
	rate, err := throughput(ctx, o)
	if err != nil {
		return err
	}
	return delay(ctx, o, rate/2)
}

// await waits until the detectors have processed all events, there is one problem for each planted
// fault, and isRight accepts every problem. It gives up after three minutes.
func (s *server) await(ctx context.Context, events int64, isRight func(*auditsiftv1.Problem) bool) error {
	deadline := time.Now().Add(3 * time.Minute)
	for {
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
		if time.Now().After(deadline) || ctx.Err() != nil {
			return fmt.Errorf("serve disagrees: it judged %.0f of %d events, and has %d problems, of which %d are not as planted",
				judged, events, found, wrong)
		}
		retry.Sleep(ctx, 500*time.Millisecond)
	}
}

// throughput posts the fleet's logs as fast as the server accepts them, and returns the events a second.
// The clock stops when every event is processed and every fault has its findings. Updated counts are
// published later, so they are checked afterwards and must become exact.
func throughput(ctx context.Context, o options) (float64, error) {
	s, err := startServer(ctx, o)
	if err != nil {
		return 0, err
	}
	defer s.stop()
	var memory []string
	started := time.Now()
	cpuBefore := ownCPU()
	span := time.Duration(o.minutes) * time.Minute
	posted, err := s.load(ctx, o, span, math.Inf(1), func(reached time.Duration) {
		// Sample the memory once in each fifth of the run.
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
	generatorCPU := ownCPU() - cpuBefore
	events := posted.events.Load()
	size := float64(posted.bytes.Load())
	if err := s.await(ctx, events, posted.isInEveryCluster); err != nil {
		return 0, err
	}
	seconds := time.Since(started).Seconds()
	status, err := client.Server(s.address).Status(ctx)
	serverCPU, cpuErr := s.metric("process_cpu_seconds_total")
	peak, peakErr := s.metric("process_resident_memory_peak_bytes")
	exactErr := s.await(ctx, events, posted.isExact)
	if err := errors.Join(err, cpuErr, peakErr, exactErr); err != nil {
		return 0, err
	}

	rate := float64(events) / seconds
	stored := float64(status.StoreBytes)
	fmt.Printf("\nserve: %d clusters at pace %g, %d min of event time, %d events, %.0f MB\n\n",
		o.clusters, o.pace, o.minutes, events, size/1e6)
	fmt.Print("| measure | result |\n|---|---|\n")
	fmt.Printf("| events a second | %.0f, over %.0f s |\n", rate, seconds)
	fmt.Printf("| CPU, s | %.0f for `serve`, %.0f for the load generator |\n", serverCPU, generatorCPU)
	fmt.Printf("| memory | %s; peak %.0f MB |\n", strings.Join(memory, ", "), peak/1e6)
	fmt.Printf("| events on the wire and on disk | %.0f bytes each, 1/%.0f of the JSON |\n", stored/float64(events), size/stored)
	return rate, nil
}
