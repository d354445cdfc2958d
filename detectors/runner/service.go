package runner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/proto/subject"
)

// Service runs detectors over the events stream. Processes that run the same
// detector divide its shards among themselves.
func Service(env service.Env, all []*detectors.Detector) (service.Service, error) {
	built, _, err := Reloadable(env, all)
	return built, err
}

// Replace changes the detectors that a service runs. If it fails, nothing has changed.
// A detector that is new, or whose Definition has changed, starts from the oldest event
// that the stream retains.
type Replace func([]*detectors.Detector) error

// Reloadable is [Service] for detectors that can be replaced while it runs.
func Reloadable(env service.Env, all []*detectors.Detector) (service.Service, Replace, error) {
	r := &runner{Env: env, checkpointTurn: make(chan struct{}, 1)}
	if err := r.replace(all); err != nil {
		return service.Service{}, nil, err
	}
	env.Metrics.NewGauge("auditsift_detect_shards", func() float64 { return float64(r.ownedShards.Load()) })
	env.Metrics.NewGauge("auditsift_detect_pending_batches", func() (total float64) {
		for shard := range r.pendingBatches {
			total += float64(r.pendingBatches[shard].Load())
		}
		return total
	})
	return service.Service{Run: r.run}, r.replace, nil
}

// runner is the detector service of one process. All its workers share it.
type runner struct {
	service.Env
	// currentEngine holds the configured detectors. Replace swaps it.
	currentEngine atomic.Pointer[engine.Engine]
	peers         *peers

	// checkpointTurn is a semaphore with one place. The worker that holds the place
	// writes its periodic checkpoints, and the others keep reading until their turn.
	checkpointTurn chan struct{}
	// encodeMutex is held while a snapshot is encoded. It also covers a worker that
	// cannot wait for its turn, because it is stopping or has a finding to publish.
	encodeMutex sync.Mutex

	// ownedShards counts the shards on which this process runs a detector.
	ownedShards atomic.Int32
	// pendingBatches holds, for each shard, how many batches its worker has yet to read.
	pendingBatches [subject.Shards]atomic.Uint64
}

func (r *runner) replace(all []*detectors.Detector) error {
	configured, err := engine.New(all, r.Config)
	if err != nil {
		return err
	}
	r.currentEngine.Store(configured)
	return nil
}

func (r *runner) detectorNames() []string { return r.currentEngine.Load().Names() }

func (r *runner) run(ctx context.Context, ready func()) error {
	joined, err := joinPeers(ctx, r.Bus.Conn, r.detectorNames)
	if err != nil {
		return err
	}
	r.peers = joined
	defer r.peers.leave()
	ready()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for retry.Sleep(ctx, heartbeatInterval) {
			r.peers.sendHeartbeat()
		}
		return nil
	})
	for shard := range subject.Shards {
		group.Go(func() error { return r.superviseShard(ctx, shard) })
	}
	return group.Wait()
}

// assignment is what this process should be running on one shard.
type assignment struct {
	shard  int
	engine *engine.Engine
	// detectors names the engine's detectors that fall to this process. It can be empty.
	detectors []string
}

func (r *runner) assignmentOf(shard int) assignment {
	return assignment{shard: shard, engine: r.currentEngine.Load(), detectors: r.peers.ownedDetectors(shard)}
}

// superviseShard keeps a worker on a shard, and replaces the worker whenever the
// shard's assignment changes.
func (r *runner) superviseShard(ctx context.Context, shard int) error {
	for ctx.Err() == nil {
		assigned := r.assignmentOf(shard)
		untilChanged, cancel := context.WithCancel(ctx)
		go func() {
			defer cancel()
			r.waitForChange(untilChanged, assigned)
		}()
		err := r.runAssignment(untilChanged, assigned)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// waitForChange returns when the detectors are replaced, the shard's ownership
// changes, or the context ends.
func (r *runner) waitForChange(ctx context.Context, assigned assignment) {
	const pollInterval = 250 * time.Millisecond
	for {
		current := r.assignmentOf(assigned.shard)
		if current.engine != assigned.engine || !slices.Equal(current.detectors, assigned.detectors) {
			return
		}
		if !retry.Sleep(ctx, pollInterval) {
			return
		}
	}
}

// runAssignment runs a worker until the context ends. After any failure it starts a new
// worker from the checkpoint, because the old worker's memory may be ahead of the store
// or behind it. It returns only an error that no retry can cure.
func (r *runner) runAssignment(ctx context.Context, assigned assignment) (fatal error) {
	if len(assigned.detectors) == 0 {
		<-ctx.Done()
		return nil
	}
	r.ownedShards.Add(1)
	defer r.ownedShards.Add(-1)
	defer r.pendingBatches[assigned.shard].Store(0)
	log := r.Log.With(slog.Int("shard", assigned.shard))
	retry.Forever(ctx, log, func() error {
		if !r.waitForConnection(ctx) {
			return nil
		}
		w := &worker{runner: r, engine: assigned.engine, shard: assigned.shard, log: log}
		err := w.run(ctx, assigned.detectors)
		if errors.Is(err, bus.ErrUnusable) {
			fatal = err
			return nil
		}
		if err != nil {
			r.Metrics.GetOrCreateCounter("auditsift_detect_restarts_total").Inc()
		}
		return err
	})
	return fatal
}

// waitForConnection reports false if the context ends first. It logs nothing, because
// the connection reports an outage itself, once for all shards.
func (r *runner) waitForConnection(ctx context.Context) bool {
	for r.Bus.CheckConnected() != nil {
		if !retry.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
	return true
}
