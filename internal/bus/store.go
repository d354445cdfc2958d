package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/batch"
	"github.com/auditsift/auditsift/internal/wirejson"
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

const (
	formatKey = "auditsift.format"
	format    = "1"

	eventRetention   = 72 * time.Hour
	findingRetention = 30 * 24 * time.Hour
	resendWindow     = time.Hour
)

// ErrUnusable is a broker that no amount of waiting will make usable.
var ErrUnusable = errors.New("cannot use the broker")

// Prepare creates whatever is missing from the store. It leaves alone what
// exists, so that an operator's own limits and replica counts stand.
func (b *Bus) Prepare(ctx context.Context) error {
	if err := b.CheckConnected(); err != nil {
		return err
	}
	err := b.prepare(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return fmt.Errorf("%w: JetStream is off at %s; start nats-server with -js", ErrUnusable, b.address)
	}
	return err
}

func (b *Bus) prepare(ctx context.Context) (err error) {
	if _, err := b.JetStream.AccountInfo(ctx); err != nil {
		return err
	}
	b.Events, err = b.stream(ctx, jetstream.StreamConfig{
		Name: subject.EventsStream, Subjects: []string{subject.AllEvents},
		SubjectTransform: &jetstream.SubjectTransformConfig{
			Source:      subject.AllEvents,
			Destination: fmt.Sprintf("auditsift.events.{{wildcard(1)}}.{{partition(%d,1)}}", subject.Shards),
		},
		MaxAge: eventRetention, Duplicates: resendWindow, MaxMsgSize: batch.MaxMessageBytes,
	})
	if err != nil {
		return err
	}
	b.Findings, err = b.stream(ctx, jetstream.StreamConfig{
		Name: subject.FindingsStream, Subjects: []string{subject.AllFindings},
		// Each finding is a whole snapshot, so old ones on a busy subject add nothing.
		MaxAge: findingRetention, MaxMsgsPerSubject: 10_000, Compression: jetstream.S2Compression,
	})
	if err != nil {
		return err
	}
	for name, bucket := range map[string]*jetstream.KeyValue{
		"auditsift-checkpoints": &b.Checkpoints,
		"auditsift-clusters":    &b.Clusters,
		"auditsift-findings":    &b.Tracked,
		"auditsift-deliveries":  &b.Deliveries,
		"auditsift-mutes":       &b.Mutes,
	} {
		if *bucket, err = b.JetStream.KeyValue(ctx, name); errors.Is(err, jetstream.ErrBucketNotFound) {
			*bucket, err = b.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name})
		}
		if err != nil {
			return fmt.Errorf("opening the bucket %s: %w", name, err)
		}
	}
	const snapshots = "auditsift-snapshots"
	if b.Snapshots, err = b.JetStream.ObjectStore(ctx, snapshots); errors.Is(err, jetstream.ErrBucketNotFound) {
		b.Snapshots, err = b.JetStream.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: snapshots})
	}
	return err
}

func (b *Bus) stream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Metadata = map[string]string{formatKey: format}
	stream, err := b.JetStream.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.JetStream.CreateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream %s: %w", config.Name, err)
	}
	switch found := stream.CachedInfo().Config.Metadata[formatKey]; found {
	case format:
		return stream, nil
	case "":
		return nil, fmt.Errorf("%w: its stream %s is not auditsift's; give auditsift a NATS account of its own", ErrUnusable, config.Name)
	default:
		return nil, fmt.Errorf("%w: its store has format %s and this release reads format %s; upgrade auditsift", ErrUnusable, found, format)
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
	if err := wirejson.Unmarshal(value, &record); err != nil || record.Revision < int64(position) {
		return false, err
	}
	tracker, err := b.Findings.Consumer(ctx, TrackerConsumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return false, nil
	}
	return err == nil && tracker.CachedInfo().NumPending == 0 && tracker.CachedInfo().NumAckPending == 0, err
}
