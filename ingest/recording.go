package ingest

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/ingest/internal/clusters"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Recording is the events of one or more clusters, in time order and without
// copies. It can be played once, by Batches or by Ship.
type Recording struct {
	// Reuses lets Batches write over a batch's events once it has been visited. Their texts stay as they are.
	Reuses bool

	collected *collector
	clusters  []*clusters.Cluster
	// keepWords mark the routine log lines that are to be stored.
	keepWords []string
}

// Notes words what was skipped and why, a line each. It is complete once the
// recording has been played.
func (r *Recording) Notes() []string { return r.collected.notes() }

// Close frees the recording's temporary files.
func (r *Recording) Close() { r.collected.close() }

// Batches plays the recording. The same events always give the same batches.
// The cluster is "" for events whose cluster nothing names.
func (r *Recording) Batches(visit func(cluster string, next *auditsiftv1.Batch) error) error {
	// The next batches are merged and decoded while this one is visited.
	ahead := make(chan *filling, 2)
	both, visiting := errgroup.WithContext(context.Background())
	both.Go(func() error {
		defer close(ahead)
		return r.play(func(next *filling) error {
			select {
			case ahead <- next:
				return nil
			case <-visiting.Done():
				return visiting.Err()
			}
		})
	})
	both.Go(func() error {
		for next := range ahead {
			if err := visit(next.cluster, next.Batch); err != nil {
				return err
			}
			if r.Reuses {
				next.release()
			}
		}
		return nil
	})
	return both.Wait()
}

// Receipt says what the broker has stored of one cluster.
type Receipt struct {
	Cluster string
	Input   *auditsiftv1.Input
	// Resent counts the batches that the broker already had, out of Batches.
	Batches, Resent int
	// Position is where the last batch lies in the events stream.
	Position uint64
}

// CheckNamed fails if any event's cluster has no name.
func (r *Recording) CheckNamed() error {
	if r.clusters[0].Name == "" {
		return errors.New("the logs do not all say which cluster they are from")
	}
	return nil
}

// Ship publishes the recording, and then tells the detectors that it is
// complete. It returns once the broker has stored all of it.
func (r *Recording) Ship(ctx context.Context, broker *bus.Bus) ([]*Receipt, error) {
	receipts, err := r.publish(ctx, broker)
	for i := 0; i < len(receipts) && err == nil; i++ {
		// This carries the labels even if every batch was a resend, so that they can
		// be corrected. It counts nothing, and so needs no protection from repeats.
		cluster := r.clusters[i]
		var stored bus.Stored
		stored, err = broker.PublishBatch(ctx, cluster.Name, "", &auditsiftv1.Batch{Labels: cluster.Labels, InferredLabels: cluster.Inferred, EndOfInput: true})
		receipts[i].Position = stored.Position
	}
	return receipts, err
}

func (r *Recording) publish(ctx context.Context, broker *bus.Bus) (receipts []*Receipt, err error) {
	byCluster := map[string]*Receipt{}
	for _, cluster := range r.clusters {
		byCluster[cluster.Name] = &Receipt{Cluster: cluster.Name, Input: new(auditsiftv1.Input)}
		receipts = append(receipts, byCluster[cluster.Name])
	}
	if err := r.CheckNamed(); err != nil {
		return nil, err
	}
	return receipts, r.play(func(next *filling) error {
		defer next.release()
		if len(next.Events)+len(next.Input.Skipped) == 0 && next.Input.Events == 0 {
			return nil
		}
		next.thin(r.keepWords)
		stored, err := broker.PublishBatch(ctx, next.cluster, next.id(), next.Batch)
		if err != nil {
			return fmt.Errorf("the broker did not store a batch: %w", err)
		}
		receipt := byCluster[next.cluster]
		wire.AddInput(receipt.Input, next.Input)
		if receipt.Batches, receipt.Position = receipt.Batches+1, stored.Position; stored.Resent {
			receipt.Resent++
		}
		return nil
	})
}
