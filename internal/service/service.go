// Package service runs the pipeline's stages in a process: it waits for the
// broker, serves their routes beside /healthz, /readyz and /metrics, and drains
// them when told to stop.
package service

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service/retry"
)

// Env is what a stage is given. Bus is prepared before any Run or route is called.
type Env struct {
	Bus     *bus.Bus
	Config  config.Config
	Log     *slog.Logger
	Metrics *metrics.Set
}

// Service is one stage. Any field can be left out.
type Service struct {
	// Routes are keyed by [http.ServeMux] pattern. They answer 503 until every
	// stage of the process is ready.
	Routes map[string]http.HandlerFunc
	// Refuse answers a request to Routes that is not let in. The default is WriteError.
	Refuse func(w http.ResponseWriter, r *http.Request, status int, cause error)
	// OnlyPublishes marks a stage that needs no more of the bus than PublishBatch.
	OnlyPublishes bool
	// Run calls ready once, and when its context ends finishes the work in hand
	// and returns nil. It rides out outages: an error ends the process.
	Run func(ctx context.Context, ready func()) error
}

// DrainTimeout bounds each of the two steps of stopping, so that both fit in
// Kubernetes' default grace period of 30 s.
const DrainTimeout = 12 * time.Second

// Process is the stages that share a listener and a connection to the broker.
type Process struct {
	Env Env
	// Listener is nil for a process that serves no HTTP.
	Listener net.Listener
	// Policy says who may call the stages' routes.
	Policy   auth.Policy
	Services []Service
	// OnReady, if set, is called when /readyz first answers 200.
	OnReady func()

	started, draining atomic.Bool
}

// Run returns once the context has ended and the stages have drained.
func (p *Process) Run(ctx context.Context) error {
	server := &http.Server{
		Handler:           p.handler(),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(p.Env.Log.Handler(), slog.LevelWarn),
	}
	group, ctx := errgroup.WithContext(ctx)
	// The stages outlive the listener, so that a request in flight is still served.
	stagesCtx, stopStages := context.WithCancel(context.WithoutCancel(ctx))
	defer stopStages()

	group.Go(func() error {
		if p.Listener == nil {
			return nil
		}
		if err := server.Serve(p.Listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		defer stopStages()
		p.draining.Store(true)
		drainCtx, cancel := context.WithTimeout(stagesCtx, DrainTimeout)
		defer cancel()
		if server.Shutdown(drainCtx) != nil {
			p.Env.Log.Warn("cutting off requests that are still open; their senders will retry")
			return server.Close()
		}
		return nil
	})
	group.Go(func() error {
		if err := p.awaitBroker(ctx); err != nil || ctx.Err() != nil {
			return err
		}
		p.start(stagesCtx, group)
		return nil
	})
	return group.Wait()
}

func (p *Process) awaitBroker(ctx context.Context) error {
	reported, prepare := "", p.Env.Bus.PrepareToPublish
	if slices.ContainsFunc(p.Services, func(stage Service) bool { return !stage.OnlyPublishes }) {
		prepare = p.Env.Bus.Prepare
	}
	for pause := (retry.Backoff{Longest: time.Second}); ; {
		err := prepare(ctx, p.Env.Config.Store)
		if err == nil || errors.Is(err, bus.ErrUnusable) {
			return err
		}
		if !pause.Wait(ctx) {
			return nil
		}
		if err.Error() != reported {
			reported = err.Error()
			p.Env.Log.Warn("waiting for the broker", slog.String("cause", reported))
		}
	}
}

func (p *Process) start(ctx context.Context, group *errgroup.Group) {
	var waiting atomic.Int32
	waiting.Store(int32(len(p.Services)))
	ready := func() {
		if waiting.Add(-1) == 0 {
			if p.started.Store(true); p.OnReady != nil {
				p.OnReady()
			}
		}
	}
	for _, stage := range p.Services {
		if stage.Run == nil {
			ready()
			continue
		}
		group.Go(func() error { return stage.Run(ctx, ready) })
	}
}

// Draining returns a context for finishing work after ctx has ended: it lasts
// DrainTimeout longer.
func Draining(ctx context.Context) (context.Context, context.CancelFunc) {
	draining, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(DrainTimeout, cancel) })
	return draining, func() { stop(); cancel() }
}
