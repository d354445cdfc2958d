package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// Store is every stream and bucket that auditsift keeps. docs/architecture.md lists
// their keys and values.
type Store struct {
	// Events carries batches from ingest to the detectors, and Findings carries findings
	// from the detectors to the sink.
	Events, Findings jetstream.Stream
	// Checkpoints and Snapshots belong to the detector service, which also writes Clusters.
	Checkpoints, Clusters jetstream.KeyValue
	Snapshots             jetstream.ObjectStore
	// Tracked, Deliveries and Mutes belong to the sink.
	Tracked, Deliveries, Mutes jetstream.KeyValue
}

// ErrUnusable marks a fault of the broker or its store that waiting will not cure. A
// service stops on such an error, and retries any other.
var ErrUnusable = errors.New("cannot use the broker")

// Progress says how far one detector has read one shard. It is the part of the detector's
// checkpoint, stored under <detector>.<shard>, that the sink reads too.
type Progress struct {
	// Position is that of the last batch judged.
	Position uint64 `json:"position"`
	// Covered is a later position, up to which the shard had no other batch.
	Covered uint64 `json:"covered,omitempty"`
	// Missed counts the batches, of any shard, that expired before the detector had got to
	// them. MissedAt is when that last happened.
	Missed   uint64    `json:"missed,omitempty"`
	MissedAt time.Time `json:"missedAt,omitzero"`
}

// EventsState asks the broker for the present state of the events stream. Use it in place
// of Events.Info, which changes a value that goroutines share.
func (b *Bus) EventsState(ctx context.Context) (*jetstream.StreamInfo, error) {
	stream, err := b.JetStream.Stream(ctx, subject.EventsStream)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

// TrackerConsumer is the name of the tracker's durable consumer of the findings stream.
const TrackerConsumer = "tracker"

// CaughtUp reports whether a cluster has been judged up to a position in the
// events stream, and the tracker has taken every finding so far.
func (b *Bus) CaughtUp(ctx context.Context, cluster string, position uint64) (bool, error) {
	value, _, err := Get(ctx, b.Clusters, subject.Escape(cluster))
	if err != nil || value == nil {
		return false, err
	}
	var record auditsiftv1.Cluster
	if err := wire.UnmarshalJSON(value, &record); err != nil {
		return false, err
	}
	if record.Revision < int64(position) {
		return false, nil
	}
	tracker, err := b.Findings.Consumer(ctx, TrackerConsumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	backlog := tracker.CachedInfo()
	return backlog.NumPending == 0 && backlog.NumAckPending == 0, nil
}
