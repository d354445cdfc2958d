package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/wire/client"
	"github.com/auditsift/auditsift/proto/subject"
)

// delay measures how long a fault takes to become a finding while the fleet sends limit events a second.
// Every 200 ms a probe posts, for a new cluster, a log that holds a complete fault.
func delay(ctx context.Context, o options, limit float64) error {
	const (
		probes       = 300
		fewestProbes = 20
		loadSpan     = 16 * time.Minute
	)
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
	onBroker := make([]float64, probes)
	inAPI := make([]float64, probes)
	started := 0
	probers := new(errgroup.Group)
	probers.Go(func() error {
		for started < probes {
			if !retry.Sleep(loading, 200*time.Millisecond) {
				break
			}
			number := started
			started++
			probers.Go(func() (err error) {
				onBroker[number], inAPI[number], err = s.probe(ctx, broker, fmt.Sprint("probe-", number))
				return err
			})
		}
		return nil
	})
	_, err = s.load(ctx, o, loadSpan, limit, func(time.Duration) {})
	stop()
	probeErr := probers.Wait()
	if err := errors.Join(err, probeErr); err != nil {
		return err
	}
	if started < fewestProbes {
		return errors.New("the load ended too soon to measure the delay; raise -clusters or -pace")
	}
	row := func(where string, delays []float64) {
		fmt.Printf("| delay to a finding %s, at %.0f events a second | median %.2f s, 99th percentile %.2f s, of %d |\n",
			where, limit, quantile(delays, 0.5), quantile(delays, 0.99), started)
	}
	row("on NATS", onBroker[:started])
	row("in /v1/findings", inAPI[:started])
	return nil
}

// probe returns the seconds from posting a cluster's fault until its finding is on the broker, and until the API has it.
func (s *server) probe(ctx context.Context, broker *nats.Conn, cluster string) (onBroker, inAPI float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	findings, err := broker.SubscribeSync(subject.Findings(cluster, "update-conflict-loop"))
	if err != nil {
		return 0, 0, err
	}
	call := synth.Call{User: "probes/stale", Verb: "update", Resource: "pods", Name: "p", Code: http.StatusConflict}
	started := time.Now()
	log := (&synth.Log{Origin: origin}).Repeat(0, 30*time.Second, 10, call)
	if err := s.post(cluster, []byte(log.String())); err != nil {
		return 0, 0, err
	}
	if _, err := findings.NextMsgWithContext(ctx); err != nil {
		return 0, 0, fmt.Errorf("waiting for the finding in %s: %w", cluster, err)
	}
	onBroker = time.Since(started).Seconds()
	for {
		listed, err := client.Server(s.address).Findings(ctx, client.Filter{Cluster: cluster})
		if err != nil || len(listed) > 0 {
			return onBroker, time.Since(started).Seconds(), err
		}
		retry.Sleep(ctx, 100*time.Millisecond)
	}
}
