package sink_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/kv"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// simulation runs delivery on a virtual clock, with the store and the network in memory.
// Everything else is real: the dispatcher, the integrations, and HTTP to the fake servers.
// Timings are the product's defaults unless a test sets them.
type simulation struct {
	stage
	fake.Network
	settings config.Config
	// plugged are sinks that have no block in the config.
	plugged []notify.Sink

	view           tracker.View
	sequence       int
	records, mutes memoryBucket

	dispatcher *delivery.Dispatcher
	stop       func()
}

// simulate runs a test in a bubble of testing/synctest.
func simulate(t *testing.T, test func(*testing.T, *simulation)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := new(simulation)
		s.stage = stage{t: t, publishRaw: s.applyFinding, problems: s.listProblems}
		test(t, s)
	})
}

// simulateEachEdition runs a simulation against Jira Cloud, and another against Data Center.
func simulateEachEdition(t *testing.T, test func(*testing.T, *simulation, *fake.Jira)) {
	t.Helper()
	for _, edition := range []string{config.JiraCloud, config.JiraDataCenter} {
		t.Run(edition, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) { test(t, s, s.NewJira(t, edition, 0)) })
		})
	}
}

// start starts a dispatcher, as a new process would, with the given sinks added to the settings.
func (s *simulation) start(sinks ...config.Sink) {
	s.settings.Sinks = append(s.settings.Sinks, sinks...)
	dispatcher := sink.NewDispatcher(&s.view, s.settings, s.Transport())
	for _, plugged := range s.plugged {
		dispatcher.Sinks = append(dispatcher.Sinks, plugged)
		dispatcher.Config.Sinks = append(slices.Clip(dispatcher.Config.Sinks), config.Sink{Name: plugged.Name})
	}
	dispatcher.Records.WriteTo(&s.records)
	dispatcher.Mutes.WriteTo(&s.mutes)
	expect.OK(s.t, s.records.watch(dispatcher.Records.Apply))
	expect.OK(s.t, s.mutes.watch(dispatcher.Mutes.Apply))

	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { dispatcher.Run(ctx, slog.New(slog.NewTextHandler(s.t.Output(), nil)), metrics.NewSet()) })
	s.dispatcher = dispatcher
	s.stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(s.stop)
}

func (s *simulation) restart() {
	s.stop()
	s.start()
}

// pass lets virtual time go by, and returns once everything that was due has been done.
func (s *simulation) pass(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// applyFinding does the tracker's part for a finding that is well formed.
func (s *simulation) applyFinding(cluster, detector, payload string) {
	s.t.Helper()
	f := new(auditsiftv1.Finding)
	expect.OK(s.t, wire.UnmarshalJSON([]byte(payload), f))
	f.State = cmp.Or(f.State, auditsiftv1.StateActive)
	finding.Identify(f, cluster, detector)
	s.sequence++
	entry := fmt.Appendf(nil, `{"sequence":%d,"finding":%s}`, s.sequence, wire.MarshalJSON(f))
	expect.OK(s.t, s.view.ApplyFinding(f.Id, entry, 0))
}

// hearFrom notes that a cluster's logs have just arrived.
func (s *simulation) hearFrom(cluster string) {
	s.t.Helper()
	entry := wire.MarshalJSON(&auditsiftv1.Cluster{Name: cluster, LastArrival: timestamppb.Now()})
	expect.OK(s.t, s.view.ApplyCluster(cluster, entry, 0))
}

func (s *simulation) mute(mute *auditsiftv1.Mute, duration time.Duration) {
	s.t.Helper()
	mute.Reason = "load tests"
	mute.Expires = timestamppb.New(time.Now().Add(duration))
	expect.OK(s.t, s.dispatcher.AddMute(s.t.Context(), mute))
}

// listProblems returns the problems that are not withdrawn, sorted by component.
func (s *simulation) listProblems() (problems []*auditsiftv1.Problem) {
	for _, p := range s.dispatcher.Problems() {
		if len(p.Findings) > 0 {
			problems = append(problems, p.Problem.Problem)
		}
	}
	slices.SortFunc(problems, func(a, b *auditsiftv1.Problem) int { return cmp.Compare(a.Component, b.Component) })
	return problems
}

// memoryBucket is as much of a key-value bucket as a [kv.Table] writes to. Any other
// method panics.
type memoryBucket struct {
	jetstream.KeyValue
	mutex    sync.Mutex
	entries  map[string]memoryEntry
	watchers []kv.ApplyFunc
}

type memoryEntry struct {
	value    []byte
	revision uint64
}

// watch calls apply for each entry, and for each later write.
func (b *memoryBucket) watch(apply kv.ApplyFunc) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.watchers = append(b.watchers, apply)
	for key, entry := range b.entries {
		if err := apply(key, entry.value, entry.revision); err != nil {
			return err
		}
	}
	return nil
}

func (b *memoryBucket) Create(ctx context.Context, key string, value []byte, _ ...jetstream.KVCreateOpt) (uint64, error) {
	return b.Update(ctx, key, value, 0)
}

func (b *memoryBucket) Update(_ context.Context, key string, value []byte, revision uint64) (uint64, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.entries[key].revision != revision {
		return 0, jetstream.ErrKeyRevisionMismatch
	}
	if b.entries == nil {
		b.entries = map[string]memoryEntry{}
	}
	revision++
	b.entries[key] = memoryEntry{value, revision}
	for _, apply := range b.watchers {
		if err := apply(key, value, revision); err != nil {
			return 0, err
		}
	}
	return revision, nil
}
