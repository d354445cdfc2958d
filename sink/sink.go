// Package sink brings findings to people. It groups them into problems, serves them
// over HTTP, files each problem once, and keeps its ticket and message current.
//
// What the package exports is the auditsift command's wiring. Its options are internal
// types, so other programs use the HTTP API instead.
//
// Start reading at [Service]. Under internal, tracker stores the findings, delivery
// decides what to send, and notify holds a package for each integration.
package sink

import (
	"context"
	"maps"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/sink/internal/api"
	"github.com/auditsift/auditsift/sink/internal/dashboard"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/health"
	"github.com/auditsift/auditsift/sink/internal/kv"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Service returns the stage that tracks findings, serves the API and the dashboard, and
// delivers to each configured sink. It fails if a sink's credential cannot be read.
func Service(env service.Env) (service.Service, error) {
	if err := env.Config.CheckSecrets(); err != nil {
		return service.Service{}, err
	}
	dispatcher := newDispatcher(new(tracker.View), env.Config, nil)
	env.Metrics.NewGauge("auditsift_problems", func() float64 { return float64(len(dispatcher.View.Fleet().Problems)) })
	dispatcher.RegisterMetrics(env.Metrics)
	monitor := &health.Monitor{Bus: env.Bus, Dispatcher: dispatcher, Metrics: env.Metrics}
	routes := api.Routes(dispatcher, monitor, previewFormat)
	maps.Copy(routes, dashboard.Routes())
	return service.Service{Routes: routes, Run: func(ctx context.Context, ready func()) error {
		run(ctx, env, dispatcher, func() {
			monitor.RegisterMetrics()
			ready()
		})
		return nil
	}}, nil
}

// run tracks and delivers until the context ends. It calls ready once both have started.
func run(ctx context.Context, env service.Env, dispatcher *delivery.Dispatcher, ready func()) {
	dispatcher.Records.WriteTo(env.Bus.Deliveries)
	dispatcher.Mutes.WriteTo(env.Bus.Mutes)

	// The watch outlives ctx, because the last call's outcome still has to be stored.
	watchCtx, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	loaded := make(chan struct{})
	markLoaded := sync.OnceFunc(func() { close(loaded) })
	go retry.Forever(watchCtx, env.Log, func() error { return watchStore(watchCtx, env, dispatcher, markLoaded) })
	// Nothing may be delivered before the dispatcher knows what has been delivered already.
	if !await(ctx, loaded) {
		return
	}

	var jobs sync.WaitGroup
	jobs.Go(func() {
		retry.Forever(ctx, env.Log, func() error { return tracker.Consume(ctx, env, dispatcher.View) })
	})
	jobs.Go(func() { dispatcher.Run(ctx, env.Log, env.Metrics) })
	ready()
	jobs.Wait()
}

// watchStore keeps the dispatcher's copy of the store current, until the context ends or
// the broker fails. It calls loaded once the copy has all that was stored.
func watchStore(ctx context.Context, env service.Env, dispatcher *delivery.Dispatcher, loaded func()) error {
	buckets := map[jetstream.KeyValue]kv.ApplyFunc{
		env.Bus.Tracked:    dispatcher.View.ApplyFinding,
		env.Bus.Clusters:   dispatcher.View.ApplyCluster,
		env.Bus.Deliveries: dispatcher.Records.Apply,
		env.Bus.Mutes:      dispatcher.Mutes.Apply,
	}
	group, ctx := errgroup.WithContext(ctx)
	for bucket, apply := range buckets {
		caughtUp := make(chan struct{})
		group.Go(func() error { return kv.Watch(ctx, env.Log, bucket, apply, func() { close(caughtUp) }) })
		if !await(ctx, caughtUp) {
			return group.Wait()
		}
	}
	loaded()
	return group.Wait()
}

// await waits for a channel to close. It reports false if the context ends first.
func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}
