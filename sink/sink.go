// Package sink brings findings to people: it tracks them as problems, serves
// them over HTTP, files each once and keeps its ticket and message current.
//
// What it exports is the auditsift command's wiring. Its options are internal
// types, so other programs use the HTTP API instead.
package sink

import (
	"context"
	"maps"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/sink/internal/api"
	"github.com/auditsift/auditsift/sink/internal/dashboard"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/health"
	"github.com/auditsift/auditsift/sink/internal/kv"
	"github.com/auditsift/auditsift/sink/internal/notify/jira"
	"github.com/auditsift/auditsift/sink/internal/notify/slack"
	"github.com/auditsift/auditsift/sink/internal/notify/webhook"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Service is the tracker, its API and a notifier for each configured sink. It
// fails if a sink's credential cannot be read.
func Service(env service.Env) (service.Service, error) {
	if err := env.Config.CheckSecrets(); err != nil {
		return service.Service{}, err
	}
	desk := newDesk(new(tracker.View), env.Config)
	env.Metrics.NewGauge("auditsift_problems", func() float64 { return float64(len(desk.View.Fleet().Problems)) })
	for _, each := range desk.Sinks {
		desk.Measure(each, env.Metrics)
	}
	monitor := &health.Monitor{Bus: env.Bus, Desk: desk, Metrics: env.Metrics}
	routes := api.Routes(desk, monitor)
	maps.Copy(routes, dashboard.Routes())
	return service.Service{Routes: routes, Run: func(ctx context.Context, ready func()) error {
		desk.Records.WriteTo(env.Bus.Deliveries)
		desk.Mutes.WriteTo(env.Bus.Mutes)
		var jobs sync.WaitGroup
		// The records are followed until the last call's outcome is stored.
		following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
		loaded := make(chan struct{})
		markLoaded := sync.OnceFunc(func() { close(loaded) })
		go retry.Forever(following, env.Log, func() error { return follow(following, env, desk, markLoaded) })
		defer stopFollowing()
		// Nothing is delivered before the desk knows what already was.
		select {
		case <-loaded:
		case <-ctx.Done():
			return nil
		}
		jobs.Go(func() { retry.Forever(ctx, env.Log, func() error { return tracker.Consume(ctx, env, desk.View) }) })
		for _, each := range desk.Sinks {
			jobs.Go(func() { desk.Run(ctx, each, env.Log, env.Metrics) })
		}
		monitor.Measure()
		ready()
		jobs.Wait()
		return nil
	}}, nil
}

func newDesk(view *tracker.View, settings config.Config) *delivery.Desk {
	desk := &delivery.Desk{View: view, Config: settings}
	for _, each := range settings.Sinks {
		switch {
		case each.Jira != nil:
			desk.Sinks = append(desk.Sinks, jira.Sink(each, settings))
		case each.Slack != nil:
			desk.Sinks = append(desk.Sinks, slack.Sink(each))
		default:
			desk.Sinks = append(desk.Sinks, webhook.Sink(each))
		}
	}
	return desk
}

// follow keeps the desk current until the context ends or the broker fails. It
// calls loaded once it has all that was stored.
func follow(ctx context.Context, env service.Env, desk *delivery.Desk, loaded func()) error {
	group, ctx := errgroup.WithContext(ctx)
	for bucket, apply := range map[jetstream.KeyValue]func(string, []byte, uint64) error{
		env.Bus.Tracked: desk.View.ApplyFinding, env.Bus.Clusters: desk.View.ApplyCluster,
		env.Bus.Deliveries: desk.Records.Apply, env.Bus.Mutes: desk.Mutes.Apply,
	} {
		caughtUp := make(chan struct{})
		group.Go(func() error { return kv.Watch(ctx, env.Log, bucket, apply, func() { close(caughtUp) }) })
		select {
		case <-caughtUp:
		case <-ctx.Done():
			return group.Wait()
		}
	}
	loaded()
	return group.Wait()
}
