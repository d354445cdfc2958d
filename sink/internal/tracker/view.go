package tracker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wirejson"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// View is a copy in memory of the store, which it follows. What it returns is
// shared, and must not be changed.
type View struct {
	mutex      sync.Mutex
	findings   map[string]tracked
	deliveries map[string]*auditsiftv1.Delivery
	clusters   map[string]*auditsiftv1.Cluster
	// problems is nil when it has to be worked out again.
	problems []Problem
}

// NewView returns a view that is empty until [View.Follow] has loaded it.
func NewView() *View {
	return &View{findings: map[string]tracked{}, deliveries: map[string]*auditsiftv1.Delivery{}, clusters: map[string]*auditsiftv1.Cluster{}}
}

// DeliveryKey is where one sink's delivery of one problem is stored.
func DeliveryKey(problem, sink string) string { return problem + "." + subject.Escape(sink) }

// Follow keeps the view current until the context ends or the broker fails. It
// calls loaded once it has all that was stored.
func (v *View) Follow(ctx context.Context, env service.Env, loaded func()) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, source := range []struct {
		bucket jetstream.KeyValue
		apply  func(key string, value []byte) error
	}{{env.Bus.Tracked, v.applyFinding}, {env.Bus.Deliveries, v.applyDelivery}, {env.Bus.Clusters, v.applyCluster}} {
		caughtUp := make(chan struct{})
		group.Go(func() error { return watch(ctx, env.Log, source.bucket, source.apply, caughtUp) })
		select {
		case <-caughtUp:
		case <-ctx.Done():
			return group.Wait()
		}
	}
	loaded()
	return group.Wait()
}

// watch gives apply an empty value for a deleted key.
func watch(ctx context.Context, log *slog.Logger, bucket jetstream.KeyValue, apply func(string, []byte) error, caughtUp chan<- struct{}) error {
	watcher, err := bucket.WatchAll(ctx)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case entry, open := <-watcher.Updates():
			if !open {
				return errors.New("the watch on " + bucket.Bucket() + " ended")
			}
			if entry == nil {
				close(caughtUp)
			} else if err := apply(entry.Key(), entry.Value()); err != nil {
				log.Error("ignoring a damaged record", slog.String("bucket", bucket.Bucket()), slog.String("key", entry.Key()), slog.Any("cause", err))
			}
		}
	}
}

func (v *View) applyFinding(id string, value []byte) error {
	if len(value) == 0 {
		v.change(func() { delete(v.findings, id) })
		return nil
	}
	next, err := decodeTracked(value)
	if err == nil {
		v.putFinding(next)
	}
	return err
}

func (v *View) putFinding(next tracked) {
	v.change(func() {
		if next.supersedes(v.findings[next.finding.Id]) {
			v.findings[next.finding.Id] = next
		}
	})
}

func (v *View) applyDelivery(key string, value []byte) (err error) {
	v.change(func() { err = put(v.deliveries, key, value) })
	return err
}

func (v *View) applyCluster(key string, value []byte) error {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return put(v.clusters, key, value)
}

func put[T any, M wirejson.Message[T]](records map[string]M, key string, value []byte) error {
	if len(value) == 0 {
		delete(records, key)
		return nil
	}
	record, err := wirejson.Decode[T, M](value)
	if err == nil {
		records[key] = record
	}
	return err
}

func (v *View) change(edit func()) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	edit()
	v.problems = nil
}

// Clusters returns every cluster that a detector has seen, by name.
func (v *View) Clusters() []*auditsiftv1.Cluster {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return slices.SortedFunc(maps.Values(v.clusters), func(a, b *auditsiftv1.Cluster) int { return strings.Compare(a.Name, b.Name) })
}
