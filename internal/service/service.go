// Package service runs the pipeline's stages in a process. A [Process] waits for the broker,
// serves the stages' routes beside /healthz, /readyz and /metrics, and drains the stages when
// it is told to stop. Start at [Service], which a stage provides, and at [RunStage]. The
// package also has the flags, the log and the exit message that auditsift's programs share.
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

// Env is what a stage is given to work with. Bus is prepared before any Run or route is called.
type Env struct {
	Bus     *bus.Bus
	Config  config.Config
	Log     *slog.Logger
	Metrics *metrics.Set
}

// Service is the routes and the background work of one stage. Any field can be left out.
type Service struct {
	// Routes are keyed by [http.ServeMux] pattern. They answer 503 until every
	// stage of the process is ready.
	Routes map[string]http.HandlerFunc
	// Refuse answers a request to Routes that is not let in. The default is WriteError.
	Refuse func(w http.ResponseWriter, r *http.Request, status int, cause error)
	// OnlyPublishes marks a stage that needs no more of the bus than PublishBatch.
	OnlyPublishes bool
	// Run does the stage's background work, and calls ready once. When its context ends, it
	// finishes the work in hand and returns nil. It must outlast an outage of the broker,
	// because an error ends the process.
	Run func(ctx context.Context, ready func()) error
}

// DrainTimeout bounds each of the two steps of stopping: first the HTTP requests finish, and
// then the stages. Together they fit in Kubernetes' default grace period of 30 s.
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

// Run serves HTTP and runs the stages. It returns once the context has ended and the stages
// have drained, or when one of them fails.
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
		return p.drainRequests(stagesCtx, server)
	})
	group.Go(func() error {
		if err := p.awaitBroker(ctx); err != nil || ctx.Err() != nil {
			return err
		}
		p.startStages(stagesCtx, group)
		return nil
	})
	return group.Wait()
}

// drainRequests stops the server, and gives open requests up to DrainTimeout to finish.
func (p *Process) drainRequests(ctx context.Context, server *http.Server) error {
	p.draining.Store(true)
	ctx, cancel := context.WithTimeout(ctx, DrainTimeout)
	defer cancel()
	if err := server.Shutdown(ctx); err != nil {
		p.Env.Log.Warn("cutting off requests that are still open; their senders will retry")
		return server.Close()
	}
	return nil
}

// awaitBroker prepares the bus, and tries again for as long as a failure may pass. It
// returns nil if the context ends first.
func (p *Process) awaitBroker(ctx context.Context) error {
	prepare := p.Env.Bus.PrepareToPublish
	if slices.ContainsFunc(p.Services, func(stage Service) bool { return !stage.OnlyPublishes }) {
		prepare = p.Env.Bus.Prepare
	}
	backoff := retry.Backoff{Longest: time.Second}
	lastLogged := ""
	for {
		err := prepare(ctx, p.Env.Config.Store)
		if err == nil || errors.Is(err, bus.ErrUnusable) {
			return err
		}
		if !backoff.Wait(ctx) {
			return nil
		}
		if err.Error() != lastLogged {
			lastLogged = err.Error()
			p.Env.Log.Warn("waiting for the broker", slog.String("cause", lastLogged))
		}
	}
}

func (p *Process) startStages(ctx context.Context, group *errgroup.Group) {
	var waiting atomic.Int32
	waiting.Store(int32(len(p.Services)))
	ready := func() {
		stillWaiting := waiting.Add(-1)
		if stillWaiting != 0 {
			return
		}
		p.started.Store(true)
		if p.OnReady != nil {
			p.OnReady()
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

// Draining returns a context for finishing work in hand. The context ends DrainTimeout after ctx does.
func Draining(ctx context.Context) (context.Context, context.CancelFunc) {
	draining, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(DrainTimeout, cancel) })
	return draining, func() {
		stop()
		cancel()
	}
}
