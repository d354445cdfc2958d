package delivery

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

const (
	// pollInterval is how often an idle worker looks for something to do.
	pollInterval = 250 * time.Millisecond
	// longestSinkPause bounds the back-off of a whole sink that is failing.
	longestSinkPause = 15 * time.Second
	// longestProblemPause bounds the back-off of one problem.
	longestProblemPause = 30 * time.Second
)

// worker delivers to one sink, one step at a time. Its memory only decides when a
// step is taken. Everything that must survive a restart is in the records.
type worker struct {
	sink       notify.Sink
	dispatcher *Dispatcher
	settings   config.Notify
	log        *slog.Logger
	metrics    *metrics.Set
	// skip reports whether the worker must leave a problem alone.
	skip func(RoutedProblem) bool

	started time.Time
	// waiting holds the problems that have something due, by id.
	waiting map[string]*waiting
	// noNoticeBefore delays the next notice after a notice has failed.
	noNoticeBefore time.Time
	// backoff paces the whole sink while its calls fail.
	backoff retry.Backoff
	// lastLogged is the last failure that was logged, so that a repeat is not logged again.
	lastLogged string
}

// A step is one unit of a worker's work, such as filing a problem or sending a notice.
type step func(context.Context) error

func (d *Dispatcher) newWorker(sink notify.Sink, log *slog.Logger, set *metrics.Set) *worker {
	return &worker{
		sink:       sink,
		dispatcher: d,
		settings:   d.settings(),
		log:        log.With(slog.String("sink", sink.Name)),
		metrics:    set,
		skip:       func(RoutedProblem) bool { return false },
		started:    time.Now(),
		backoff:    retry.Backoff{Longest: longestSinkPause},
	}
}

// Run delivers to every sink until the context ends, and then finishes the calls that
// are under way. Each sink has a goroutine of its own, so no sink holds up another.
func (d *Dispatcher) Run(ctx context.Context, log *slog.Logger, set *metrics.Set) {
	var running sync.WaitGroup
	for _, sink := range d.Sinks {
		running.Go(func() { d.newWorker(sink, log, set).run(ctx, func(error) bool { return false }) })
	}
	running.Wait()
}

// run takes steps until the context ends or isDone returns true. isDone is given each
// step's error, and nil each time that there was no step to take.
func (w *worker) run(ctx context.Context, isDone func(error) bool) {
	draining, cancel := service.Draining(ctx)
	defer cancel()
	for ctx.Err() == nil {
		next := w.nextStep(time.Now())
		pause := pollInterval
		var err error
		if next != nil {
			err = next(draining)
			pause = w.sink.Pace
		}
		// Losing a record to another replica is no failure of the sink.
		if errors.Is(err, bus.ErrChanged) {
			err = nil
		}
		if isDone(err) {
			return
		}
		if err != nil {
			pause = max(pause, w.handleFailure(draining, err))
		} else if next != nil {
			w.backoff.Reset()
		}
		retry.Sleep(ctx, pause)
	}
}

// handleFailure counts and logs a failed step, and returns how long the sink must pause.
func (w *worker) handleFailure(ctx context.Context, err error) (pause time.Duration) {
	failure := notify.FailureOf(err)
	if !concernsOneProblem(failure) {
		pause = w.backoff.Next()
	}
	if failure.RetryAfter > 0 {
		pause = max(pause, failure.RetryAfter)
		w.storePause(ctx, failure.RetryAfter)
	}
	w.count("failures_total")
	if err.Error() != w.lastLogged {
		w.lastLogged = err.Error()
		w.log.Warn("a call failed; it will be tried until it succeeds",
			slog.String("cause", w.lastLogged), slog.String("remedy", failure.Remedy))
	}
	return pause
}

// concernsOneProblem reports whether the remote service refused what was sent, and so
// may take another problem. A 401, or a refusal inside a 200, is taken to refuse the sender.
func concernsOneProblem(failure notify.Failure) bool {
	return failure.Remedy != "" && failure.Status != http.StatusUnauthorized && failure.Status != http.StatusOK
}

// storePause makes other replicas, and this process after a restart, honour a Retry-After.
func (w *worker) storePause(ctx context.Context, pause time.Duration) {
	err := w.dispatcher.Records.Modify(ctx, recordKey(pauseKey, w.sink.Name), func(stored *row) {
		stored.Exists = true
		stored.Value.SentAt = time.Now().Add(pause)
	})
	if err != nil {
		w.log.Warn("cannot tell other replicas of a Retry-After", slog.Any("cause", err))
	}
}

// pausedUntil returns the end of the pause that storePause last stored.
func (w *worker) pausedUntil() time.Time { return w.record(pauseKey).Value.SentAt }

// record returns this sink's record of a problem.
func (w *worker) record(problemID string) row { return w.dispatcher.record(problemID, w.sink.Name) }

// save stores a record. It fails with [bus.ErrChanged] if another writer came first.
func (w *worker) save(ctx context.Context, stored row) error {
	_, err := w.dispatcher.Records.Swap(ctx, stored)
	return err
}

func (w *worker) count(metric string) { w.metrics.GetOrCreateCounter(metricName(w.sink, metric)).Inc() }
