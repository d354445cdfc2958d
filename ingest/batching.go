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

// placeBytes is the most that an event's time, source and line can take. Their
// real size is left out of the choice of where to cut, so that a recording that
// was moved still gives the same batches and is recognised as a resend.
const placeBytes = decode.MaxSourceBytes + 40

// filling is a cluster's batch in the making.
type filling struct {
	*auditsiftv1.Batch
	cluster string
	bytes   int
	// says is what its id is a hash of: what the records say, not where they were found.
	says []byte
	// sentRecords counts the audit records in the cluster's earlier batches.
	sentRecords int64
	// shelves hold its events.
	shelves []*shelf
}

type shelf [8]unpacked

var spareShelves = sync.Pool{New: func() any { return new(shelf) }}

// newFilling takes the cluster's batch before, or an empty one.
func newFilling(cluster *clusters.Cluster, before *filling) *filling {
	return &filling{
		Batch: &auditsiftv1.Batch{
			Labels: cluster.Labels, InferredLabels: cluster.Inferred, Forms: cluster.Forms.List(), Input: new(auditsiftv1.Input),
			Events: make([]*auditsiftv1.Event, 0, len(before.GetEvents())),
		},
		cluster:     cluster.Name,
		says:        append(append(make([]byte, 0, len(before.says)), cluster.Name...), 0),
		sentRecords: before.sentRecords + before.GetInput().GetEvents(),
	}
}

func (f *filling) id() string {
	sum := sha256.Sum256(f.says)
	return hex.EncodeToString(sum[:16])
}

// room is for the next event.
func (f *filling) room() *unpacked {
	const each = len(shelf{})
	if len(f.Events) == each*len(f.shelves) {
		spare, _ := spareShelves.Get().(*shelf)
		f.shelves = append(f.shelves, spare)
	}
	return &f.shelves[len(f.Events)/each][len(f.Events)%each]
}

// release is called when nothing uses the events any more.
func (f *filling) release() {
	for _, each := range f.shelves {
		spareShelves.Put(each)
	}
}

// add reports false if the batch is too full for the record.
func (f *filling) add(from *collector, next *record, limit int) (bool, error) {
	event := f.room()
	if _, err := from.unpack(next, event); err != nil {
		return false, err
	}
	if event.Log != nil {
		next.origin.Cluster.Attribute(event.Log)
	}
	size := event.Request.SizeVT() + event.Log.SizeVT() + placeBytes
	if f.bytes > 0 && f.bytes+size > limit {
		return false, nil
	}
	f.Events, f.says, f.bytes = append(f.Events, &event.Event), append(f.says, next.identity...), f.bytes+size
	if event.Log.GetObject() != nil {
		f.Input.Objects++
	}
	if event.Request == nil {
		f.Input.LogLines++
	} else if f.Input.Events++; event.Request.Counted {
		f.Input.Requests++
	}
	return true, nil
}

// play hands each batch over to visit.
func (r *Recording) play(visit func(*filling) error) error {
	// A large fleet gets smaller batches, as all of them are held at once.
	const allBatchesBytes = 96 << 20
	limit := min(bus.MaxEventBytes, allBatchesBytes/len(r.clusters))
	open := map[*clusters.Cluster]*filling{}
	for _, cluster := range r.clusters {
		open[cluster] = newFilling(cluster, new(filling))
	}
	err := r.collected.drain(func(next *record) error {
		cluster := next.origin.Cluster
		current := open[cluster]
		if fits, err := current.add(r.collected, next, limit); fits || err != nil {
			return err
		}
		open[cluster] = newFilling(cluster, current)
		current.Continues = cluster.Input.LogLines > 0
		if err := visit(current); err != nil {
			return err
		}
		_, err := open[cluster].add(r.collected, next, limit)
		return err
	})
	// The last batch also counts all that was read and is in no batch.
	for i := 0; i < len(r.clusters) && err == nil; i++ {
		cluster, last := r.clusters[i], open[r.clusters[i]]
		if last.Input.Events, last.Input.Skipped = cluster.Input.Events-last.sentRecords, cluster.Input.Skipped; len(last.Events) == 0 {
			last.says = fmt.Append(binary.AppendUvarint(last.says, r.collected.supersededSum), r.Notes())
		}
		err = visit(last)
	}
	return err
}
