package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// Store is everything that auditsift keeps. docs/architecture.md lists the keys
// and values.
type Store struct {
	Events, Findings jetstream.Stream
	// Checkpoints and Snapshots belong to the detector service, which also
	// writes Clusters.
	Checkpoints, Clusters jetstream.KeyValue
	Snapshots             jetstream.ObjectStore
	// Tracked, Deliveries and Mutes belong to the sink.
	Tracked, Deliveries, Mutes jetstream.KeyValue
}

// ErrUnusable is a broker that no amount of waiting will make usable.
var ErrUnusable = errors.New("cannot use the broker")

// Progress is the part of a checkpoint, under <detector>.<shard>, that says how
// far it has got.
type Progress struct {
	// Position is the last batch judged.
	Position uint64 `json:"position"`
	// Covered is a later position up to which the shard had no other batch.
	Covered uint64 `json:"covered,omitempty"`
	// Missed is how many batches of any shard expired before this one had got to them.
	Missed   uint64    `json:"missed,omitempty"`
	MissedAt time.Time `json:"missedAt,omitzero"`
}

// EventsState reads the events stream afresh. Stream.Info would change a value
// that goroutines share.
func (b *Bus) EventsState(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := b.JetStream.Stream(ctx, subject.EventsStream)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// Entries returns all of a bucket, by key.
func Entries(ctx context.Context, bucket jetstream.KeyValue) (map[string][]byte, error) {
	watcher, err := bucket.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer func() { _ = watcher.Stop() }() // The broker drops it anyway.
	entries := map[string][]byte{}
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case entry, open := <-watcher.Updates():
			switch {
			case !open:
				return nil, fmt.Errorf("reading %s was cut short", bucket.Bucket())
			case entry == nil:
				return entries, nil
			case len(entry.Value()) > 0:
				entries[entry.Key()] = entry.Value()
			}
		}
	}
}

// ErrChanged is a compare-and-set that lost to another writer.
var ErrChanged = errors.New("another process changed the key")

// Get returns no value and revision 0 for a key that does not exist.
func Get(ctx context.Context, bucket jetstream.KeyValue, key string) (value []byte, revision uint64, err error) {
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	return entry.Value(), entry.Revision(), nil
}

// Swap writes a key if it is still at the revision that [Get] or Swap returned.
func Swap(ctx context.Context, bucket jetstream.KeyValue, key string, value []byte, revision uint64) (next uint64, err error) {
	if revision == 0 {
		next, err = bucket.Create(ctx, key, value)
	} else {
		next, err = bucket.Update(ctx, key, value, revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return 0, ErrChanged
	}
	return next, err
}

// Modify rewrites a key, starting again if another writer gets in first. change
// gets nil for a new key, and returns nil to write nothing.
func Modify(ctx context.Context, bucket jetstream.KeyValue, key string, change func(old []byte) []byte) error {
	for {
		old, revision, err := Get(ctx, bucket, key)
		if err != nil {
			return err
		}
		value := change(old)
		if value == nil {
			return nil
		}
		if _, err := Swap(ctx, bucket, key, value, revision); !errors.Is(err, ErrChanged) {
			return err
		}
	}
}

// TrackerConsumer is the tracker's durable consumer of the findings stream.
const TrackerConsumer = "tracker"

// CaughtUp reports whether a cluster has been judged up to a position in the
// events stream, and the tracker has taken every finding so far.
func (b *Bus) CaughtUp(ctx context.Context, cluster string, position uint64) (bool, error) {
	value, _, err := Get(ctx, b.Clusters, subject.Escape(cluster))
	if err != nil || value == nil {
		return false, err
	}
	var record auditsiftv1.Cluster
	if err := wire.UnmarshalJSON(value, &record); err != nil || record.Revision < int64(position) {
		return false, err
	}
	tracker, err := b.Findings.Consumer(ctx, TrackerConsumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return false, nil
	}
	return err == nil && tracker.CachedInfo().NumPending == 0 && tracker.CachedInfo().NumAckPending == 0, err
}
