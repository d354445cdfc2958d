package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/retry"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/proto/subject"
)

// delay posts, beside the load, one fault after another that is whole in its post.
func delay(ctx context.Context, o options, limit float64) error {
	const probes, fewestProbes, loadSpan = 300, 20, 16 * time.Minute
	s, err := startServer(ctx, o)
	if err != nil {
		return err
	}
	defer s.stop()
	broker, err := nats.Connect(s.broker)
	if err != nil {
		return err
	}
	defer broker.Close()
	loading, stop := context.WithCancel(ctx)
	defer stop()
	delays, started := make([]float64, probes), 0
	probers := new(errgroup.Group)
	probers.Go(func() error {
		for ; started < probes && retry.Sleep(loading, 200*time.Millisecond); started++ {
			number := started
			probers.Go(func() (err error) {
				delays[number], err = s.probe(broker, fmt.Sprint("probe-", number))
				return err
			})
		}
		return nil
	})
	_, err = s.load(ctx, o, loadSpan, limit, func(time.Duration) {})
	stop()
	if err := errors.Join(err, probers.Wait()); err != nil {
		return err
	}
	if delays = delays[:started]; started < fewestProbes {
		return errors.New("the load ended too soon to measure the delay; raise -clusters or -pace")
	}
	fmt.Printf("| delay to a finding, at %.0f events a second | median %.2f s, 99th percentile %.2f s, of %d |\n", limit, quantile(delays, 0.5), quantile(delays, 0.99), started)
	return nil
}

// probe returns the seconds from posting a cluster's fault until its finding is on the broker.
func (s *server) probe(broker *nats.Conn, cluster string) (float64, error) {
	findings, err := broker.SubscribeSync(subject.Findings(cluster, "update-conflict-loop"))
	if err != nil {
		return 0, err
	}
	call := synth.Call{User: "probes/stale", Verb: "update", Resource: "pods", Name: "p", Code: http.StatusConflict}
	started := time.Now()
	if err := s.post(cluster, []byte((&synth.Log{Origin: origin}).Repeat(0, 30*time.Second, 10, call).String())); err != nil {
		return 0, err
	}
	if _, err := findings.NextMsg(2 * time.Minute); err != nil {
		return 0, fmt.Errorf("waiting for the finding in %s: %w", cluster, err)
	}
	return time.Since(started).Seconds(), nil
}
