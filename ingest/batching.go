package ingest

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/auditsift/auditsift/ingest/internal/clusters"
	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/internal/bus"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// maxLocationBytes is the most that an event's time, source and line can take in a batch. Batches are
// cut by this figure and not by the real size, so that logs that were moved to another path still give
// the same batches, and are recognised as a resend.
const maxLocationBytes = decode.MaxSourceBytes + 40

// batchBuilder builds one batch of a cluster's events.
type batchBuilder struct {
	*auditsiftv1.Batch
	cluster string
	// bytes is an upper bound on the encoded size of the events.
	bytes int
	// idInput is what the batch's id is a hash of. It holds what the records say, and not where they were found.
	idInput []byte
	// earlierRecords counts the audit records in the cluster's earlier batches.
	earlierRecords int64
	// blocks are the memory that Events point into.
	blocks []*eventBlock
}

const eventsPerBlock = 8

// eventBlock is the memory for several events. Blocks are reused through eventBlockPool.
type eventBlock [eventsPerBlock]eventStorage

var eventBlockPool = sync.Pool{New: func() any { return new(eventBlock) }}

// newBatchBuilder starts the batch that follows previous. For a cluster's first batch, previous is a zero batchBuilder.
func newBatchBuilder(cluster *clusters.Cluster, previous *batchBuilder) *batchBuilder {
	// The previous batch's sizes are a good guess at this batch's sizes.
	idInput := make([]byte, 0, len(previous.idInput))
	idInput = append(idInput, cluster.Name...)
	idInput = append(idInput, 0)
	return &batchBuilder{
		Batch: &auditsiftv1.Batch{
			Labels:         cluster.Labels,
			InferredLabels: cluster.Inferred,
			Forms:          cluster.Forms.List(),
			Input:          new(auditsiftv1.Input),
			Events:         make([]*auditsiftv1.Event, 0, len(previous.GetEvents())),
		},
		cluster:        cluster.Name,
		idInput:        idInput,
		earlierRecords: previous.earlierRecords + previous.GetInput().GetEvents(),
	}
}

// id returns the id by which the broker recognises a resend of the batch.
func (b *batchBuilder) id() string {
	sum := sha256.Sum256(b.idInput)
	return hex.EncodeToString(sum[:16])
}

// nextStorage returns the memory for the batch's next event.
func (b *batchBuilder) nextStorage() *eventStorage {
	index := len(b.Events)
	if index == eventsPerBlock*len(b.blocks) {
		block, _ := eventBlockPool.Get().(*eventBlock)
		b.blocks = append(b.blocks, block)
	}
	return &b.blocks[index/eventsPerBlock][index%eventsPerBlock]
}

// release lets later batches reuse the memory of this batch's events. Nothing may use the events afterwards.
func (b *batchBuilder) release() {
	for _, block := range b.blocks {
		eventBlockPool.Put(block)
	}
}

// add adds a record's event to the batch, unless that would take the batch past maxBytes.
// An empty batch takes an event of any size.
func (b *batchBuilder) add(from *collector, next *record, maxBytes int) (added bool, err error) {
	event := b.nextStorage()
	if _, err := from.decodeRecord(next, event); err != nil {
		return false, err
	}
	if event.Log != nil {
		next.origin.Cluster.SetComponent(event.Log)
	}
	size := event.Request.SizeVT() + event.Log.SizeVT() + maxLocationBytes
	if b.bytes > 0 && b.bytes+size > maxBytes {
		return false, nil
	}
	b.Events = append(b.Events, &event.Event)
	b.idInput = append(b.idInput, next.identity...)
	b.bytes += size

	if event.Log.GetObject() != nil {
		b.Input.Objects++
	}
	if event.Request == nil {
		b.Input.LogLines++
		return true, nil
	}
	b.Input.Events++
	if event.Request.Counted {
		b.Input.Requests++
	}
	return true, nil
}

// buildBatches cuts the recording into batches, and calls visit with each batch once it is complete.
// Every cluster has at least one batch, which can have no events.
func (r *Recording) buildBatches(visit func(*batchBuilder) error) error {
	// A large fleet gets smaller batches, because a batch of every cluster is in memory at once.
	const allBatchesBytes = 96 << 20
	maxBytes := min(bus.MaxEventBytes, allBatchesBytes/len(r.clusters))
	building := map[*clusters.Cluster]*batchBuilder{}
	for _, cluster := range r.clusters {
		building[cluster] = newBatchBuilder(cluster, new(batchBuilder))
	}
	err := r.collector.drain(func(next *record) error {
		cluster := next.origin.Cluster
		current := building[cluster]
		added, err := current.add(r.collector, next, maxBytes)
		if added || err != nil {
			return err
		}
		building[cluster] = newBatchBuilder(cluster, current)
		current.Continues = cluster.Input.LogLines > 0
		if err := visit(current); err != nil {
			return err
		}
		_, err = building[cluster].add(r.collector, next, maxBytes)
		return err
	})
	if err != nil {
		return err
	}
	for _, cluster := range r.clusters {
		last := building[cluster]
		// A cluster's last batch also counts everything that was read but is in no batch.
		last.Input.Events = cluster.Input.Events - last.earlierRecords
		last.Input.Skipped = cluster.Input.Skipped
		if len(last.Events) == 0 {
			// With no events to identify it, the batch is identified by what was left out.
			last.idInput = binary.AppendUvarint(last.idInput, r.collector.supersededSum)
			last.idInput = fmt.Append(last.idInput, r.Notes())
		}
		if err := visit(last); err != nil {
			return err
		}
	}
	return nil
}
