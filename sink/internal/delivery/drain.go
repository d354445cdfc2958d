package delivery

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/VictoriaMetrics/metrics"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// spareFailures is how many failed calls [Dispatcher.Drain] allows a sink, on top of one
// for each problem, before it gives up on that sink.
const spareFailures = 6

// Drain delivers what is due without gathering. It returns when each sink has nothing
// left to do or has failed too often. The sinks that file tickets go first.
//
// Pass storeless if the records do not outlive the process. Only a ticket then shows that
// a problem was sent before. So a sink that can neither find nor drop a repeat gets a
// problem that is routed to a ticket only if this run created that ticket.
func (d *Dispatcher) Drain(ctx context.Context, log *slog.Logger, storeless bool) {
	for _, filesTickets := range []bool{true, false} {
		var running sync.WaitGroup
		for _, sink := range d.Sinks {
			if sink.FilesTickets == filesTickets {
				running.Go(func() { d.newWorker(sink, log, metrics.NewSet()).drain(ctx, storeless) })
			}
		}
		running.Wait()
	}
}

func (w *worker) drain(ctx context.Context, storeless bool) {
	d := w.dispatcher
	w.settings.Gather = 0
	if storeless && !w.sink.FilesTickets && !w.sink.DropsRepeats {
		w.skip = func(p RoutedProblem) bool { return d.HadTicket(p) || d.lacksTicket(p) }
	}
	failures := 0
	w.run(ctx, func(err error) bool {
		if err != nil {
			failures++
		}
		return w.onlyRefusedRemain() || failures >= spareFailures+len(d.Problems())
	})
}

// onlyRefusedRemain reports whether every problem that is still due has been refused. Each
// problem gets a try of its own, because a refusal can concern that problem alone.
func (w *worker) onlyRefusedRemain() bool {
	for id := range w.waiting {
		if w.record(id).Value.Remedy == "" {
			return false
		}
	}
	return true
}

// HadTicket reports whether the problem has a ticket that was found or linked, not created.
func (d *Dispatcher) HadTicket(p RoutedProblem) bool {
	return slices.ContainsFunc(d.Sinks, func(sink notify.Sink) bool {
		record := d.record(p.Id, sink.Name).Value
		return sink.FilesTickets && record.isDelivered() && record.CreatedAt.IsZero()
	})
}

// lacksTicket reports whether the problem is routed to a ticket that has not been filed.
func (d *Dispatcher) lacksTicket(p RoutedProblem) bool {
	return slices.ContainsFunc(d.Sinks, func(sink notify.Sink) bool {
		ticket := p.Delivery(sink.Name)
		return sink.FilesTickets && ticket != nil && ticket.State != auditsiftv1.DeliveryDelivered
	})
}
