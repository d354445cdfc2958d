package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/order"
	"github.com/auditsift/auditsift/internal/batch"
	"github.com/auditsift/auditsift/internal/bus"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Recording is one cluster's events, in time order and without copies. It can
// be played once, by Batches or by Ship.
type Recording struct {
	collected *collector
	labels    map[string]string
}

// Notes words what was skipped and why, a line each. It is complete once the
// recording has been played.
func (r *Recording) Notes() []string { return r.collected.notes() }

// Close frees the recording's temporary files.
func (r *Recording) Close() { r.collected.close() }

// Batches plays the recording. The same events always give the same batches.
func (r *Recording) Batches(visit func(*auditsiftv1.Batch) error) error {
	current, size, playedRecords := r.newBatch(), 0, int64(0)
	copies, err := r.collected.dated.Drain(func(event *auditsiftv1.Event) error {
		eventSize := proto.Size(event.Request) + proto.Size(event.Log) + placeBytes
		if size+eventSize > batch.MaxEventBytes {
			if err := visit(current); err != nil {
				return err
			}
			current, size = r.newBatch(), 0
		}
		current.Events, size = append(current.Events, event), size+eventSize
		if event.Request == nil {
			current.Input.LogLines++
			return nil
		}
		playedRecords++
		current.Input.Events++
		if event.Request.Counted {
			current.Input.Requests++
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.collected.countCopies(copies)
	current.Input.Events += r.collected.auditRecords - playedRecords
	current.Input.Skipped = r.collected.skipped
	return visit(current)
}

// placeBytes is the most that an event's time, source and line can take. Their
// real size is left out of the choice of where to cut, so that a recording that
// was moved still gives the same batches and is recognised as a resend.
const placeBytes = decode.MaxSourceBytes + 40

func (r *Recording) newBatch() *auditsiftv1.Batch {
	return &auditsiftv1.Batch{Labels: r.labels, Input: new(auditsiftv1.Input)}
}

// Receipt says what the broker has stored.
type Receipt struct {
	Input *auditsiftv1.Input
	// Resent counts the batches that the broker already had, out of Batches.
	Batches, Resent int
	// Position is where the last batch lies in the events stream.
	Position uint64
}

// Ship publishes the recording, and then tells the detectors that it is
// complete. It returns once the broker has stored all of it.
func (r *Recording) Ship(ctx context.Context, broker *bus.Bus, cluster string) (Receipt, error) {
	receipt, err := r.publish(ctx, broker, cluster)
	if err != nil {
		return receipt, err
	}
	// This carries the labels even if every batch was a resend, so that they can
	// be corrected. It counts nothing, and so needs no protection from repeats.
	closing := &auditsiftv1.Batch{Labels: r.labels, EndOfInput: true}
	stored, err := broker.PublishBatch(ctx, cluster, "", closing)
	receipt.Position = stored.Position
	return receipt, err
}

func (r *Recording) publish(ctx context.Context, broker *bus.Bus, cluster string) (Receipt, error) {
	receipt := Receipt{Input: new(auditsiftv1.Input)}
	err := r.Batches(func(next *auditsiftv1.Batch) error {
		stored, err := broker.PublishBatch(ctx, cluster, r.batchID(cluster, next), next)
		if err != nil {
			return fmt.Errorf("the broker stored %d batches, then failed: %w", receipt.Batches, err)
		}
		batch.AddInput(receipt.Input, next.Input)
		receipt.Batches++
		if stored.Resent {
			receipt.Resent++
		}
		return nil
	})
	return receipt, err
}

// batchID hashes what the records say, not where they were found.
func (r *Recording) batchID(cluster string, next *auditsiftv1.Batch) string {
	hash := sha256.New()
	identity := append([]byte(cluster), 0)
	if len(next.Events) == 0 {
		identity = binary.AppendUvarint(identity, r.collected.supersededSum)
	}
	hash.Write(identity)
	for _, event := range next.Events {
		identity = order.AppendIdentity(identity[:0], event)
		hash.Write(identity)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
