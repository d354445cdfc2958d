package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/service/retry"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// These say how long a problem must stay unchanged before a job runs, in multiples of
// the config's notify.gather.
const (
	noGather     = 0
	normalGather = 1
	// withdrawalGather is long because a finding can be withdrawn for only a moment.
	withdrawalGather = 20
	// outageGather is long because the rest of an outage takes minutes to show.
	outageGather = 40
	// longestGather is when a problem that keeps changing goes ahead anyway, unless its
	// job asks for more.
	longestGather = 10
)

// ticketHeadStart is the longest that a message waits for a ticket to link to.
const ticketHeadStart = 5 * time.Second

// A job is the next thing to do for one problem. The zero job means that nothing is due.
type job struct {
	do func(context.Context, RoutedProblem, row) error
	// gather is one of the multiples above.
	gather int
}

// waiting is a worker's memory of a problem that has a job due.
type waiting struct {
	// since is when the job became due.
	since time.Time
	// figures are the problem's figures, and changedAt is when they last changed.
	figures   string
	changedAt time.Time
	// notBefore and backoff keep one refused problem from starving the others.
	notBefore time.Time
	backoff   retry.Backoff
	// unfiled is set if the problem is neither delivered nor refused.
	unfiled bool
}

func (w *waiting) goesBefore(b *waiting) bool {
	if w.unfiled != b.unfiled {
		return w.unfiled
	}
	return w.notBefore.Before(b.notBefore)
}

// nextStep returns the step to take now, or nil. Filing goes before updating. Within
// each, the worst problem that has not been tried goes first, and after those the
// problem whose last try is longest ago. A notice goes before any second try.
func (w *worker) nextStep(now time.Time) step {
	if now.Before(w.pausedUntil()) {
		return nil
	}
	var chosen step
	var first *waiting
	previous := w.waiting
	w.waiting = map[string]*waiting{}
	for _, p := range w.dispatcher.Problems() {
		if p.Delivery(w.sink.Name) == nil || w.skip(p) {
			continue
		}
		stored := w.record(p.Id)
		due := w.plan(p, stored.Value, now)
		if due.do == nil {
			continue
		}
		wait := cmp.Or(previous[p.Id], &waiting{since: now, backoff: retry.Backoff{Longest: longestProblemPause}})
		wait.observe(p, stored.Value, now)
		w.waiting[p.Id] = wait
		isReady := w.hasGathered(p, due, wait, now) && !now.Before(wait.notBefore)
		if isReady && (first == nil || wait.goesBefore(first)) {
			first = wait
			chosen = w.stepFor(due, p, stored, wait)
		}
	}
	isFirstTry := first != nil && first.notBefore.IsZero()
	if notice := w.nextNotice(now); notice != nil && !isFirstTry {
		return notice
	}
	return chosen
}

// observe notes the present state of a problem and of its record.
func (w *waiting) observe(p RoutedProblem, record Record, now time.Time) {
	figures := contentOf(p.unmuted).Figures
	if figures != w.figures || w.changedAt.IsZero() {
		w.figures, w.changedAt = figures, now
	}
	w.unfiled = !record.isDelivered() && record.Remedy == ""
}

// plan returns the job that is due for a problem.
func (w *worker) plan(p RoutedProblem, record Record, now time.Time) job {
	state := p.Delivery(w.sink.Name).State
	// p can be a moment older than the record. If they disagree, wait for the next round.
	if record.isDelivered() != (state == auditsiftv1.DeliveryDelivered) {
		return job{}
	}
	switch state {
	case auditsiftv1.DeliveryWaiting:
		switch {
		case record.FileRequested:
			return job{w.create, noGather}
		case p.MayBeOutage:
			return job{w.create, outageGather}
		}
		return job{w.create, normalGather}
	case auditsiftv1.DeliveryFailed, auditsiftv1.DeliverySending:
		return job{w.create, noGather}
	case auditsiftv1.DeliveryDelivered:
		return w.planUpdate(p, record, now)
	}
	return job{}
}

// stepFor returns the step that runs a job, and then sets the time of the problem's next try.
func (w *worker) stepFor(due job, p RoutedProblem, stored row, wait *waiting) step {
	return func(ctx context.Context) error {
		stored.Exists = true
		stored.Value.Sink = w.sink.Name
		err := due.do(ctx, p, stored)
		wait.notBefore = time.Now().Add(w.pauseAfter(wait, stored.Value, err))
		return err
	}
}

// pauseAfter returns how long a problem waits after a try. The pause grows only with
// failures, so that waiting for an earlier call's outcome does not delay the next call.
func (w *worker) pauseAfter(wait *waiting, before Record, err error) time.Duration {
	const searchesPerFindLag = 10
	switch {
	case err != nil:
		return max(time.Second, wait.backoff.Next())
	case before.InFlight:
		return min(max(time.Second, w.sink.FindLag/searchesPerFindLag), longestProblemPause)
	}
	return time.Second
}

// hasGathered reports whether a problem has been stable for long enough. The wait makes
// one complete report of a recording that is being replayed, or of several clusters.
func (w *worker) hasGathered(p RoutedProblem, due job, wait *waiting, now time.Time) bool {
	if due.gather == noGather {
		return true
	}
	stableAt := wait.changedAt.Add(time.Duration(due.gather) * w.settings.Gather)
	deadline := wait.since.Add(time.Duration(max(due.gather, longestGather)) * w.settings.Gather)
	overdue := max(now.Sub(stableAt), now.Sub(deadline))
	if !w.sink.FilesTickets && w.dispatcher.isTicketComing(p) {
		return overdue >= ticketHeadStart
	}
	return overdue >= 0
}

// isTicketComing reports whether a sink is about to file a ticket for the problem.
func (d *Dispatcher) isTicketComing(p RoutedProblem) bool {
	return slices.ContainsFunc(d.Sinks, func(sink notify.Sink) bool {
		ticket := p.Delivery(sink.Name)
		isDue := ticket.GetState() == auditsiftv1.DeliveryWaiting || ticket.GetState() == auditsiftv1.DeliverySending
		return sink.FilesTickets && isDue && ticket.GetError() == ""
	})
}
