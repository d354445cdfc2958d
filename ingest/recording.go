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

// Recording is the events of one or more clusters, in time order and without duplicates.
// It can be consumed only once, by either Batches or Ship.
type Recording struct {
	// Reuses lets Batches reuse the memory of a batch's events once the batch has been visited. It is off by default.
	// With it the visitor must keep no event or request, though it can keep their strings.
	Reuses bool

	collector *collector
	// clusters are in order of name, and there is at least one.
	clusters []*clusters.Cluster
	// keepWords is the setting ingest.keepLogLines: a routine log line that contains any of the words is stored.
	keepWords []string
}

// Notes describes what was skipped and why, with a line for each reason and each damaged file.
// Duplicates are included only after Batches or Ship has returned.
func (r *Recording) Notes() []string { return r.collector.skips.notes() }

// Close frees the recording's temporary files.
func (r *Recording) Close() { r.collector.close() }

// Batches calls visit with each batch of the recording. The same events always give the same batches.
// The cluster is "" for events whose cluster has no name.
func (r *Recording) Batches(visit func(cluster string, next *auditsiftv1.Batch) error) error {
	// One goroutine merges and decodes the next batches while another visits the current batch.
	built := make(chan *batchBuilder, 2)
	group, ctx := errgroup.WithContext(context.Background())
	group.Go(func() error {
		defer close(built)
		return r.buildBatches(func(batch *batchBuilder) error {
			select {
			case built <- batch:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	group.Go(func() error {
		for batch := range built {
			if err := visit(batch.cluster, batch.Batch); err != nil {
				return err
			}
			if r.Reuses {
				batch.release()
			}
		}
		return nil
	})
	return group.Wait()
}

// Receipt says what the broker has stored for one cluster.
type Receipt struct {
	Cluster string
	// Input is the sum of the batches' counts.
	Input *auditsiftv1.Input
	// Batches counts the batches that were published, and Resent counts those that the broker already had.
	Batches, Resent int
	// Position is the last batch's sequence number in the events stream.
	Position uint64
}

// CheckNamed fails if any event's cluster has no name.
func (r *Recording) CheckNamed() error {
	// An empty name sorts first.
	if r.clusters[0].Name == "" {
		return errors.New("the logs do not all say which cluster they are from")
	}
	return nil
}

// Ship publishes the recording, and then tells the detectors that each cluster's input is complete.
// It returns once the broker has stored all of it.
func (r *Recording) Ship(ctx context.Context, broker *bus.Bus) ([]*Receipt, error) {
	receipts, err := r.publish(ctx, broker)
	if err != nil {
		return receipts, err
	}
	for i, cluster := range r.clusters {
		// This batch carries the labels even if every other batch was a resend, so that shipping again can correct
		// the labels. It counts nothing, and so needs no id to protect it from being stored twice.
		end := &auditsiftv1.Batch{Labels: cluster.Labels, InferredLabels: cluster.Inferred, EndOfInput: true}
		stored, err := broker.PublishBatch(ctx, cluster.Name, "", end)
		receipts[i].Position = stored.Position
		if err != nil {
			return receipts, err
		}
	}
	return receipts, nil
}

// publish publishes the recording's batches, and returns a receipt for each cluster, in the order of r.clusters.
func (r *Recording) publish(ctx context.Context, broker *bus.Bus) ([]*Receipt, error) {
	if err := r.CheckNamed(); err != nil {
		return nil, err
	}
	var receipts []*Receipt
	byCluster := map[string]*Receipt{}
	for _, cluster := range r.clusters {
		receipt := &Receipt{Cluster: cluster.Name, Input: new(auditsiftv1.Input)}
		receipts = append(receipts, receipt)
		byCluster[cluster.Name] = receipt
	}
	err := r.buildBatches(func(batch *batchBuilder) error {
		defer batch.release()
		isEmpty := len(batch.Events) == 0 && len(batch.Input.Skipped) == 0 && batch.Input.Events == 0
		if isEmpty {
			return nil
		}
		batch.dropRoutineLines(r.keepWords)
		stored, err := broker.PublishBatch(ctx, batch.cluster, batch.id(), batch.Batch)
		if err != nil {
			return fmt.Errorf("the broker did not store a batch: %w", err)
		}
		receipt := byCluster[batch.cluster]
		wire.AddInput(receipt.Input, batch.Input)
		receipt.Batches++
		receipt.Position = stored.Position
		if stored.Resent {
			receipt.Resent++
		}
		return nil
	})
	return receipts, err
}
