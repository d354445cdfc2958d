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

// Replace changes the detectors that a service runs, or fails and changes nothing.
// One that is new, or has another Definition, judges the retained events.
type Replace func([]*detectors.Detector) error

// Reloadable is [Service] for detectors that can change while it runs.
func Reloadable(env service.Env, all []*detectors.Detector) (service.Service, Replace, error) {
	r := &runner{saving: make(chan struct{}, 1), Env: env}
	if err := r.replace(all); err != nil {
		return service.Service{}, nil, err
	}
	env.Metrics.NewGauge("auditsift_detect_shards", func() float64 { return float64(r.shards.Load()) })
	env.Metrics.NewGauge("auditsift_detect_pending_batches", func() (total float64) {
		for shard := range r.pending {
			total += float64(r.pending[shard].Load())
		}
		return total
	})
	return service.Service{Run: r.run}, r.replace, nil
}

type runner struct {
	// encoding is held while a state is encoded, also by a shard that cannot wait for its turn.
	encoding sync.Mutex
	// saving has room for the one shard whose turn it is to write checkpoints.
	saving chan struct{}
	service.Env
	current atomic.Pointer[engine.Engine]
	peers   *peers
	shards  atomic.Int32
	pending [subject.Shards]atomic.Uint64
}

func (r *runner) replace(all []*detectors.Detector) error {
	configured, err := engine.New(all, r.Config)
	if err == nil {
		r.current.Store(configured)
	}
	return err
}

func (r *runner) run(ctx context.Context, ready func()) (err error) {
	if r.peers, err = join(ctx, r.Bus.Conn, func() []string { return r.current.Load().Names() }); err != nil {
		return err
	}
	defer r.peers.leave()
	ready()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for retry.Sleep(ctx, heartbeatInterval) {
			r.peers.announce()
		}
		return nil
	})
	for shard := range subject.Shards {
		group.Go(func() error { return r.tend(ctx, shard) })
	}
	return group.Wait()
}

// tend keeps a worker on a shard for whichever detectors fall to this process.
func (r *runner) tend(ctx context.Context, shard int) error {
	for ctx.Err() == nil {
		configured, owned := r.current.Load(), r.peers.owned(shard)
		term, endTerm := context.WithCancel(ctx)
		go func() {
			defer endTerm()
			for configured == r.current.Load() && slices.Equal(owned, r.peers.owned(shard)) {
				if !retry.Sleep(term, 250*time.Millisecond) {
					return
				}
			}
		}()
		err := r.serveTerm(term, configured, shard, owned)
		if endTerm(); err != nil {
			return err
		}
	}
	return nil
}

// serveTerm starts afresh from the checkpoint after any failure, since memory
// may then be ahead of the store or behind it.
func (r *runner) serveTerm(ctx context.Context, configured *engine.Engine, shard int, owned []string) (fatal error) {
	if len(owned) == 0 {
		<-ctx.Done()
		return nil
	}
	r.shards.Add(1)
	defer r.shards.Add(-1)
	defer r.pending[shard].Store(0)
	log := r.Log.With(slog.Int("shard", shard))
	retry.Forever(ctx, log, func() error {
		// The connection reports its own outage, once for all shards.
		for r.Bus.CheckConnected() != nil {
			if !retry.Sleep(ctx, 100*time.Millisecond) {
				return nil
			}
		}
		err := (&worker{runner: r, engine: configured, shard: shard, log: log}).run(ctx, owned)
		if errors.Is(err, bus.ErrUnusable) {
			fatal, err = err, nil
		}
		if err != nil {
			r.Metrics.GetOrCreateCounter("auditsift_detect_restarts_total").Inc()
		}
		return err
	})
	return fatal
}
