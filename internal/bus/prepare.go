package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	defaultEventRetention = 72 * time.Hour
	defaultEventBytes     = 20 << 30
	findingRetention      = 30 * 24 * time.Hour
	// resendWindow is how long the events stream remembers a batch's id.
	resendWindow = time.Hour
	// defaultClusterReplicas is the number of copies of the store on a NATS cluster.
	defaultClusterReplicas = 3

	snapshotsBucket = "auditsift-snapshots"
)

// keyValueBuckets returns the store's key-value fields, by their buckets' names.
func (s *Store) keyValueBuckets() map[string]*jetstream.KeyValue {
	return map[string]*jetstream.KeyValue{
		"auditsift-checkpoints": &s.Checkpoints,
		"auditsift-clusters":    &s.Clusters,
		"auditsift-findings":    &s.Tracked,
		"auditsift-deliveries":  &s.Deliveries,
		"auditsift-mutes":       &s.Mutes,
	}
}

// Prepare opens the store. It creates whatever is missing, and migrates an older store.
// In streams that exist it changes only what the settings name, so an operator's own
// limits stand.
func (b *Bus) Prepare(ctx context.Context, settings config.Store) error {
	if err := b.CheckConnected(); err != nil {
		return err
	}
	err := b.prepare(ctx, settings)
	// On a NATS cluster the first error can pass, so there it is left to be retried.
	isOffOnServer := errors.Is(err, jetstream.ErrJetStreamNotEnabled) && !b.isClustered()
	if isOffOnServer || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return fmt.Errorf("%w: JetStream is off at %s; start nats-server with -js", ErrUnusable, b.address)
	}
	return err
}

// PrepareToPublish is [Bus.Prepare] for a process that only ships logs. If that process has
// a credential, it may have no right to look at the store, and leaves the store to the services.
func (b *Bus) PrepareToPublish(ctx context.Context, settings config.Store) error {
	if b.anonymous {
		return b.Prepare(ctx, settings)
	}
	return b.CheckConnected()
}

func (b *Bus) prepare(ctx context.Context, settings config.Store) error {
	// This call fails if JetStream is off.
	if _, err := b.JetStream.AccountInfo(ctx); err != nil {
		return err
	}
	replicas, err := b.chooseReplicas(settings.Replicas)
	if err != nil {
		return err
	}
	if err := b.openStreams(ctx, replicas, settings.Events); err != nil {
		return err
	}
	if err := b.openBuckets(ctx, replicas); err != nil {
		return err
	}
	if err := b.migrate(ctx); err != nil {
		return err
	}
	return b.applyToAllStreams(ctx, settings)
}

func (b *Bus) isClustered() bool { return b.Conn.ConnectedClusterName() != "" }

// chooseReplicas returns the number of copies for new streams. configured is 0 if it is not set.
func (b *Bus) chooseReplicas(configured int) (int, error) {
	if b.isClustered() {
		return cmp.Or(configured, defaultClusterReplicas), nil
	}
	if configured > 1 {
		return 0, fmt.Errorf("%w: store.replicas is %d, but the server at %s is in no cluster", ErrUnusable, configured, b.address)
	}
	return cmp.Or(configured, 1), nil
}

func (b *Bus) openStreams(ctx context.Context, replicas int, retention config.Retention) (err error) {
	b.Events, err = b.openEventsStream(ctx, replicas, retention)
	if err != nil {
		return err
	}
	b.Findings, err = b.openStream(ctx, jetstream.StreamConfig{
		Name:        subject.FindingsStream,
		Subjects:    []string{subject.AllFindings},
		Replicas:    replicas,
		Compression: jetstream.S2Compression,
		MaxAge:      findingRetention,
		// Each message holds a whole finding, so old messages on a busy subject add nothing.
		MaxMsgsPerSubject: 10_000,
	})
	return err
}

func (b *Bus) openBuckets(ctx context.Context, replicas int) (err error) {
	for name, bucket := range b.keyValueBuckets() {
		*bucket, err = b.JetStream.KeyValue(ctx, name)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			*bucket, err = b.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, Replicas: replicas})
		}
		if err != nil {
			return fmt.Errorf("opening the bucket %s: %w", name, err)
		}
	}
	b.Snapshots, err = b.JetStream.ObjectStore(ctx, snapshotsBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		b.Snapshots, err = b.JetStream.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: snapshotsBucket, Replicas: replicas})
	}
	return err
}

// applyToAllStreams applies the settings to the two streams, and to the streams in which
// JetStream keeps the buckets.
func (b *Bus) applyToAllStreams(ctx context.Context, settings config.Store) error {
	if settings == (config.Store{}) {
		return nil
	}
	names := []string{subject.EventsStream, subject.FindingsStream, "OBJ_" + snapshotsBucket}
	for bucket := range b.keyValueBuckets() {
		names = append(names, "KV_"+bucket)
	}
	for _, name := range names {
		if err := b.updateStream(ctx, name, func(c *jetstream.StreamConfig) { applySettings(settings, c) }); err != nil {
			return err
		}
	}
	return nil
}

// applySettings overwrites the parts of a stream's config that the settings name.
func applySettings(settings config.Store, c *jetstream.StreamConfig) {
	c.Replicas = cmp.Or(settings.Replicas, c.Replicas)
	if c.Name != subject.EventsStream {
		return
	}
	c.MaxAge = cmp.Or(settings.Events.MaxAge, c.MaxAge)
	c.MaxBytes = cmp.Or(settings.Events.MaxBytes(), c.MaxBytes)
	c.Duplicates = min(resendWindow, cmp.Or(c.MaxAge, resendWindow))
}

// openEventsStream opens or creates the events stream. If the broker's disk is too small
// for the default size, it finds a size that fits and takes half of that, which leaves
// room for the rest of the store.
func (b *Bus) openEventsStream(ctx context.Context, replicas int, retention config.Retention) (jetstream.Stream, error) {
	const smallestBytes = 8 << 20
	wanted := jetstream.StreamConfig{
		Name:     subject.EventsStream,
		Subjects: []string{subject.AllEvents},
		// The broker adds each cluster's shard to the subject.
		SubjectTransform: &jetstream.SubjectTransformConfig{
			Source:      subject.AllEvents,
			Destination: fmt.Sprintf("auditsift.events.{{wildcard(1)}}.{{partition(%d,1)}}", subject.Shards),
		},
		MaxAge:     defaultEventRetention,
		MaxBytes:   defaultEventBytes,
		MaxMsgSize: MaxMessageBytes,
	}
	applySettings(config.Store{Replicas: replicas, Events: retention}, &wanted)
	stream, err := b.openStream(ctx, wanted)
	if !isOutOfStorage(err) {
		return stream, err
	}
	if retention.MaxSize != "" {
		return nil, fmt.Errorf("the broker has no room for store.events.maxSize: %w", err)
	}
	for isOutOfStorage(err) && wanted.MaxBytes > smallestBytes {
		wanted.MaxBytes /= 2
		stream, err = b.openStream(ctx, wanted)
	}
	if err != nil {
		return stream, err
	}
	return stream, b.updateStream(ctx, wanted.Name, func(c *jetstream.StreamConfig) { c.MaxBytes = wanted.MaxBytes / 2 })
}

// isOutOfStorage reports whether JetStream refused a size limit that its disks cannot promise.
func isOutOfStorage(err error) bool {
	const insufficientStorage jetstream.ErrorCode = 10047
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == insufficientStorage || strings.Contains(refusal.Description, "insufficient storage"))
}

// openStream creates a stream if it is missing, and checks that this release can read it.
// It does not change a stream that exists.
func (b *Bus) openStream(ctx context.Context, wanted jetstream.StreamConfig) (jetstream.Stream, error) {
	wanted.Metadata = map[string]string{formatKey: strconv.Itoa(Format)}
	stream, err := b.JetStream.Stream(ctx, wanted.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.JetStream.CreateStream(ctx, wanted)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the stream %s: %w", wanted.Name, err)
	}
	_, err = formatOf(stream)
	return stream, err
}

// updateStream changes a stream's config. It writes nothing if the change makes no difference.
func (b *Bus) updateStream(ctx context.Context, name string, change func(*jetstream.StreamConfig)) error {
	stream, err := b.JetStream.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("changing the stream %s: %w", name, err)
	}
	current := stream.CachedInfo().Config
	changed := current
	changed.Metadata = maps.Clone(current.Metadata)
	change(&changed)
	if reflect.DeepEqual(changed, current) {
		return nil
	}
	if _, err := b.JetStream.UpdateStream(ctx, changed); err != nil {
		return fmt.Errorf("changing the stream %s: %w", name, err)
	}
	return nil
}
