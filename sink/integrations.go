package sink

import (
	"net/http"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/sink/internal/api"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/notify/jira"
	"github.com/auditsift/auditsift/sink/internal/notify/slack"
	"github.com/auditsift/auditsift/sink/internal/notify/webhook"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// integrations holds each integration's constructor, by the key of its block in the config.
// A new integration adds one line here.
var integrations = map[string]func(notify.Options) notify.Sink{
	"jira":    jira.New,
	"slack":   slack.New,
	"webhook": webhook.New,
}

// previewFormat makes the dashboard's preview a Jira ticket and a Slack message, whichever
// sinks are configured.
var previewFormat = api.PreviewFormat{TicketLimits: jira.Limits, Message: slack.Preview}

// newDispatcher returns a dispatcher for the configured sinks. Their calls go through
// transport, or over the network if transport is nil.
func newDispatcher(view *tracker.View, settings config.Config, transport http.RoundTripper) *delivery.Dispatcher {
	dispatcher := &delivery.Dispatcher{View: view, Config: settings}
	for _, entry := range settings.Sinks {
		construct := integrations[entry.Kind()]
		declared := construct(notify.Options{Sink: entry, Config: settings, Transport: transport})
		declared.Name, declared.Kind, declared.Timeout = entry.Name, entry.Kind(), entry.CallTimeout()
		dispatcher.Sinks = append(dispatcher.Sinks, declared)
	}
	return dispatcher
}
