package sink

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Outcome is what became of one problem in one sink.
type Outcome struct {
	Title string
	*auditsiftv1.Delivery
	// Known is set if the problem had a ticket before this run.
	Known bool
}

// Notify files a scan's problems with no broker, and returns what became of each.
// It ignores notify.hold, and has no store to read mutes from.
func Notify(ctx context.Context, settings config.Config, scan report.Scan, log *slog.Logger) (outcomes []Outcome) {
	settings.Notify.Hold = false
	dispatcher := newDispatcher(tracker.ViewOf(scan.Findings, scan.Clusters), settings, nil)
	dispatcher.Drain(ctx, log, true)
	for _, p := range dispatcher.Problems() {
		for _, each := range p.Deliveries {
			outcomes = append(outcomes, Outcome{p.Title, each, dispatcher.HadTicket(p)})
		}
	}
	return outcomes
}

// Check tries each sink's credentials, and calls result for each in turn.
func Check(ctx context.Context, settings config.Config, result func(name string, err error)) {
	for _, each := range newDispatcher(nil, settings, nil).Sinks {
		err := each.Notifier.Check(ctx)
		if remedy := notify.FailureOf(err).Remedy; remedy != "" {
			err = fmt.Errorf("%w. %s", err, remedy)
		}
		result(each.Name, err)
	}
}
