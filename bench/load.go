package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/service/retry"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// postInterval returns the span of event time that one post covers. The span holds
// 250 to 400 events, like a batch from the API server's audit webhook.
func postInterval(o options) time.Duration { return time.Duration(4.8 * float64(time.Second) / o.pace) }

// fleet generates the logs of many clusters, and counts what has been posted.
type fleet struct {
	clusters []*generator
	events   atomic.Int64
	bytes    atomic.Int64
}

// load posts span of event time for every cluster, at no more than limit events a second. In each
// round every cluster advances by postInterval, and then afterRound receives the event time reached.
func (s *server) load(ctx context.Context, o options, span time.Duration, limit float64, afterRound func(time.Duration)) (*fleet, error) {
	f := new(fleet)
	for i := range o.clusters {
		f.clusters = append(f.clusters, newGenerator(o.seed+uint64(i), false, o.pace))
	}
	// Each sender borrows a set of buffers, which has one for each API server.
	buffers := make(chan [][]byte, concurrentPosts)
	for range concurrentPosts {
		buffers <- make([][]byte, o.servers)
	}
	started := time.Now()
	for reached := postInterval(o); reached <= span; reached += postInterval(o) {
		senders := new(errgroup.Group)
		senders.SetLimit(concurrentPosts)
		for cluster := range f.clusters {
			earliest := time.Duration(float64(f.events.Load()) / limit * float64(time.Second))
			retry.Sleep(ctx, earliest-time.Since(started))
			senders.Go(func() error {
				bodies := <-buffers
				defer func() { buffers <- bodies }()
				return f.postUntil(s, cluster, reached, bodies)
			})
		}
		if err := senders.Wait(); err != nil {
			return nil, err
		}
		afterRound(reached)
	}
	return f, nil
}

// postUntil generates one cluster's events up to an event time, and posts each API server's share.
// bodies has an empty buffer for each API server, and the buffers are left empty for reuse.
func (f *fleet) postUntil(s *server, cluster int, until time.Duration, bodies [][]byte) error {
	source := f.clusters[cluster]
	count := 0
	for source.now < until {
		count += source.next(bodies)
	}
	f.events.Add(int64(count))
	for i, body := range bodies {
		if len(body) == 0 {
			continue
		}
		f.bytes.Add(int64(len(body)))
		bodies[i] = body[:0]
		if err := s.post(fmt.Sprint("cluster-", cluster), body); err != nil {
			return err
		}
	}
	return nil
}

// isInEveryCluster reports whether a problem has a finding in each of the fleet's clusters.
func (f *fleet) isInEveryCluster(problem *auditsiftv1.Problem) bool {
	return len(problem.Clusters) == len(f.clusters)
}

// isExact reports whether a problem is a planted fault, with each of its requests counted once.
func (f *fleet) isExact(problem *auditsiftv1.Problem) bool {
	var planted int64
	for _, cluster := range f.clusters {
		planted += cluster.planted(problem.Detector)
	}
	return f.isInEveryCluster(problem) && problem.Count == planted
}
