package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"

	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/fleet"
	"github.com/auditsift/auditsift/internal/batch"
	"github.com/auditsift/auditsift/internal/bus"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Recording is the events of one or more clusters, in time order and without
// copies. It can be played once, by Batches or by Ship.
type Recording struct {
	collected *collector
	clusters  []*fleet.Cluster
}

// Notes words what was skipped and why, a line each. It is complete once the
// recording has been played.
func (r *Recording) Notes() []string { return r.collected.notes() }

// Close frees the recording's temporary files.
func (r *Recording) Close() { r.collected.close() }

// Batches plays the recording. The same events always give the same batches.
// The cluster is "" for events whose cluster nothing names.
func (r *Recording) Batches(visit func(cluster string, next *auditsiftv1.Batch) error) error {
	type named struct {
		cluster string
		*auditsiftv1.Batch
	}
	// The next batches are merged and decoded while this one is visited.
	ahead := make(chan named, 2)
	both, visiting := errgroup.WithContext(context.Background())
	both.Go(func() error {
		defer close(ahead)
		return r.play(func(cluster, _ string, next *auditsiftv1.Batch) error {
			select {
			case ahead <- named{cluster, next}:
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
		}
		return nil
	})
	return both.Wait()
}

// placeBytes is the most that an event's time, source and line can take. Their
// real size is left out of the choice of where to cut, so that a recording that
// was moved still gives the same batches and is recognised as a resend.
const placeBytes = decode.MaxSourceBytes + 40

// filling is a cluster's batch in the making.
type filling struct {
	*auditsiftv1.Batch
	bytes int
	// id hashes what the records say, not where they were found.
	id hash.Hash
	// sentRecords counts the audit records in the cluster's earlier batches.
	sentRecords int64
}

func (f *filling) reset(cluster *fleet.Cluster) {
	f.sentRecords += f.GetInput().GetEvents()
	f.Batch = &auditsiftv1.Batch{Labels: cluster.Labels, InferredLabels: cluster.Inferred, Input: new(auditsiftv1.Input)}
	f.bytes, f.id = 0, sha256.New()
	f.id.Write(append([]byte(cluster.Name), 0))
}

func (f *filling) add(identity []byte, event *auditsiftv1.Event) {
	f.Events = append(f.Events, event)
	if f.id.Write(identity); event.Request == nil {
		f.Input.LogLines++
		return
	}
	if f.Input.Events++; event.Request.Counted {
		f.Input.Requests++
	}
}

func (r *Recording) play(visit func(cluster, id string, next *auditsiftv1.Batch) error) error {
	// A large fleet gets smaller batches, as all of them are held at once.
	const allBatchesBytes = 96 << 20
	limit := min(batch.MaxEventBytes, allBatchesBytes/len(r.clusters))
	open := map[*fleet.Cluster]*filling{}
	for _, cluster := range r.clusters {
		open[cluster] = new(filling)
		open[cluster].reset(cluster)
	}
	send := func(cluster *fleet.Cluster) error {
		full := open[cluster]
		defer full.reset(cluster)
		return visit(cluster.Name, hex.EncodeToString(full.id.Sum(nil)[:16]), full.Batch)
	}
	var room []unpacked
	err := r.collected.drain(func(next *record) error {
		if len(room) == 0 {
			room = make([]unpacked, 32)
		}
		event := &room[0]
		room = room[1:]
		if _, err := r.collected.unpack(next, event); err != nil {
			return err
		}
		current, size := open[next.origin.Cluster], event.Request.SizeVT()+event.Log.SizeVT()+placeBytes
		if current.bytes > 0 && current.bytes+size > limit {
			if err := send(next.origin.Cluster); err != nil {
				return err
			}
		}
		current.add(next.identity, &event.Event)
		current.bytes += size
		return nil
	})
	// The last batch also counts all that was read and is in no batch.
	for i := 0; i < len(r.clusters) && err == nil; i++ {
		cluster, last := r.clusters[i], open[r.clusters[i]]
		if last.Input.Events, last.Input.Skipped = cluster.Input.Events-last.sentRecords, cluster.Input.Skipped; len(last.Events) == 0 {
			last.id.Write(fmt.Append(binary.AppendUvarint(nil, r.collected.supersededSum), r.Notes()))
		}
		err = send(cluster)
	}
	return err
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
	return receipts, r.play(func(cluster, id string, next *auditsiftv1.Batch) error {
		if len(next.Events)+len(next.Input.Skipped) == 0 && next.Input.Events == 0 {
			return nil
		}
		stored, err := broker.PublishBatch(ctx, cluster, id, next)
		if err != nil {
			return fmt.Errorf("the broker did not store a batch: %w", err)
		}
		receipt := byCluster[cluster]
		batch.AddInput(receipt.Input, next.Input)
		if receipt.Batches, receipt.Position = receipt.Batches+1, stored.Position; stored.Resent {
			receipt.Resent++
		}
		return nil
	})
}
