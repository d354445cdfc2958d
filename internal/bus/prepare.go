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
	eventRetention    = 72 * time.Hour
	defaultEventBytes = 20 << 30
	findingRetention  = 30 * 24 * time.Hour
	resendWindow      = time.Hour
	clusterReplicas   = 3
	// noRoom is JetStream's code for a size limit that its disks cannot promise.
	noRoom jetstream.ErrorCode = 10047
)

// Prepare creates whatever is missing from the store, and migrates an older one.
// Of what exists it changes only what the settings name, so that an operator's
// own limits stand.
func (b *Bus) Prepare(ctx context.Context, settings config.Store) error {
	if err := b.CheckConnected(); err != nil {
		return err
	}
	err := b.prepare(ctx, settings)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) && b.Conn.ConnectedClusterName() == "" || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return fmt.Errorf("%w: JetStream is off at %s; start nats-server with -js", ErrUnusable, b.address)
	}
	return err
}

func (b *Bus) prepare(ctx context.Context, settings config.Store) (err error) {
	if _, err := b.JetStream.AccountInfo(ctx); err != nil {
		return err
	}
	replicas := 1
	if b.Conn.ConnectedClusterName() != "" {
		replicas = clusterReplicas
	} else if settings.Replicas > 1 {
		return fmt.Errorf("%w: store.replicas is %d, but the server at %s is in no cluster", ErrUnusable, settings.Replicas, b.address)
	}
	replicas = cmp.Or(settings.Replicas, replicas)
	if b.Events, err = b.events(ctx, replicas, settings.Events); err != nil {
		return err
	}
	b.Findings, err = b.stream(ctx, jetstream.StreamConfig{
		Name: subject.FindingsStream, Subjects: []string{subject.AllFindings}, Replicas: replicas,
		// Each finding is a whole snapshot, so old ones on a busy subject add nothing.
		MaxAge: findingRetention, MaxMsgsPerSubject: 10_000, Compression: jetstream.S2Compression,
	})
	if err != nil {
		return err
	}
	const snapshots = "auditsift-snapshots"
	streams := []string{subject.EventsStream, subject.FindingsStream, "OBJ_" + snapshots}
	for name, bucket := range map[string]*jetstream.KeyValue{
		"auditsift-checkpoints": &b.Checkpoints,
		"auditsift-clusters":    &b.Clusters,
		"auditsift-findings":    &b.Tracked,
		"auditsift-deliveries":  &b.Deliveries,
		"auditsift-mutes":       &b.Mutes,
	} {
		if *bucket, err = b.JetStream.KeyValue(ctx, name); errors.Is(err, jetstream.ErrBucketNotFound) {
			*bucket, err = b.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, Replicas: replicas})
		}
		if streams = append(streams, "KV_"+name); err != nil {
			return fmt.Errorf("opening the bucket %s: %w", name, err)
		}
	}
	if b.Snapshots, err = b.JetStream.ObjectStore(ctx, snapshots); errors.Is(err, jetstream.ErrBucketNotFound) {
		b.Snapshots, err = b.JetStream.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: snapshots, Replicas: replicas})
	}
	if err == nil {
		err = b.migrate(ctx)
	}
	for i := 0; i < len(streams) && err == nil && settings != (config.Store{}); i++ {
		err = b.adjust(ctx, streams[i], func(c *jetstream.StreamConfig) { apply(settings, c) })
	}
	return err
}

func apply(settings config.Store, c *jetstream.StreamConfig) {
	if c.Replicas = cmp.Or(settings.Replicas, c.Replicas); c.Name == subject.EventsStream {
		c.MaxAge, c.MaxBytes = cmp.Or(settings.Events.MaxAge, c.MaxAge), cmp.Or(settings.Events.MaxBytes(), c.MaxBytes)
		c.Duplicates = min(resendWindow, cmp.Or(c.MaxAge, resendWindow))
	}
}

// events takes a smaller default size on a small disk, and leaves half of that to the rest.
func (b *Bus) events(ctx context.Context, replicas int, retention config.Retention) (jetstream.Stream, error) {
	const smallest = 8 << 20
	wanted := jetstream.StreamConfig{
		Name: subject.EventsStream, Subjects: []string{subject.AllEvents},
		SubjectTransform: &jetstream.SubjectTransformConfig{
			Source:      subject.AllEvents,
			Destination: fmt.Sprintf("auditsift.events.{{wildcard(1)}}.{{partition(%d,1)}}", subject.Shards),
		},
		MaxAge: eventRetention, MaxBytes: defaultEventBytes, MaxMsgSize: MaxMessageBytes,
	}
	apply(config.Store{Replicas: replicas, Events: retention}, &wanted)
	stream, err := b.stream(ctx, wanted)
	if !lacksRoom(err) {
		return stream, err
	}
	if retention.MaxSize != "" {
		return nil, fmt.Errorf("the broker has no room for store.events.maxSize: %w", err)
	}
	for lacksRoom(err) && wanted.MaxBytes > smallest {
		wanted.MaxBytes /= 2
		stream, err = b.stream(ctx, wanted)
	}
	if err == nil {
		err = b.adjust(ctx, wanted.Name, func(c *jetstream.StreamConfig) { c.MaxBytes = wanted.MaxBytes / 2 })
	}
	return stream, err
}

func lacksRoom(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == noRoom || strings.Contains(refusal.Description, "insufficient storage"))
}

func (b *Bus) stream(ctx context.Context, wanted jetstream.StreamConfig) (jetstream.Stream, error) {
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

// adjust updates a stream if the change makes a difference.
func (b *Bus) adjust(ctx context.Context, name string, change func(*jetstream.StreamConfig)) error {
	stream, err := b.JetStream.Stream(ctx, name)
	if err == nil {
		changed := stream.CachedInfo().Config
		changed.Metadata = maps.Clone(changed.Metadata)
		if change(&changed); !reflect.DeepEqual(changed, stream.CachedInfo().Config) {
			_, err = b.JetStream.UpdateStream(ctx, changed)
		}
	}
	if err != nil {
		return fmt.Errorf("changing the stream %s: %w", name, err)
	}
	return nil
}
