package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Outcome is what became of one problem in one sink.
type Outcome struct {
	Title string
	*auditsiftv1.Delivery
	// Known is set if a ticket was there already.
	Known bool
}

// Notify files a scan's problems with no broker, and returns what became of each.
// It knows no mutes and does not hold.
func Notify(ctx context.Context, settings config.Config, scan report.Scan, log *slog.Logger) (outcomes []Outcome) {
	settings.Notify.Hold = false
	desk := newDesk(tracker.ViewOf(scan.Findings, scan.Clusters), settings)
	desk.Drain(ctx, log, true)
	for _, c := range desk.Cases() {
		for _, each := range c.Deliveries {
			outcomes = append(outcomes, Outcome{c.Title, each, desk.WasKnown(c)})
		}
	}
	return outcomes
}

// Check tries each sink's credentials, and calls result for each in turn.
func Check(ctx context.Context, settings config.Config, result func(name string, err error)) {
	for _, each := range newDesk(nil, settings).Sinks {
		err := each.Notifier.Check(ctx)
		if failure, ok := errors.AsType[*remote.Failure](err); ok && failure.Remedy != "" {
			err = fmt.Errorf("%w. %s", err, failure.Remedy)
		}
		result(each.Name, err)
	}
}
