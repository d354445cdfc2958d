// Package sink brings findings to people: it tracks them as problems, serves
// them over HTTP, and files each once in Jira and Slack.
//
// What it exports is the auditsift command's wiring. Its options are internal
// types, so other programs use the HTTP API instead.
package sink

import (
	"context"
	"maps"
	"sync"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/dashboard"
	"github.com/auditsift/auditsift/internal/retry"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/sink/internal/api"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/jira"
	"github.com/auditsift/auditsift/sink/internal/slack"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Service is the tracker, its API and a notifier for each configured sink. It
// fails if a sink's credential cannot be read.
func Service(env service.Env) (service.Service, error) {
	if err := env.Config.CheckSecrets(); err != nil {
		return service.Service{}, err
	}
	view := tracker.NewView()
	env.Metrics.NewGauge("auditsift_problems", func() float64 { return float64(len(view.Problems())) })
	routes := api.Routes(view)
	maps.Copy(routes, dashboard.Routes())
	return service.Service{Routes: routes, Run: func(ctx context.Context, ready func()) error {
		var jobs sync.WaitGroup
		defer jobs.Wait()
		// Nothing is delivered before the view knows what already was.
		start := sync.OnceFunc(func() {
			jobs.Go(func() { retry.Forever(ctx, env.Log, func() error { return tracker.Consume(ctx, env, view) }) })
			for _, each := range sinks(env.Config.Sinks) {
				jobs.Go(func() { delivery.Run(ctx, env, view, each) })
			}
			ready()
		})
		retry.Forever(ctx, env.Log, func() error { return view.Follow(ctx, env, start) })
		return nil
	}}, nil
}

func sinks(configured []config.Sink) (all []delivery.Sink) {
	var trackers []string
	for _, each := range configured {
		if each.Jira != nil {
			all, trackers = append(all, jira.Sink(each.Name, each.Jira)), append(trackers, each.Name)
		}
	}
	for _, each := range configured {
		if each.Slack != nil {
			all = append(all, slack.Sink(each.Name, each.Slack, trackers))
		}
	}
	return all
}
