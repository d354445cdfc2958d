package ingest

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/tail"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
)

// Follower returns the service behind ship --follow. It follows the files that match patterns,
// and keeps its position in the file that offsets names. options.Cluster must be set.
func Follower(env service.Env, patterns []string, offsets string, options Options) (service.Service, error) {
	tailer, err := tail.Open(patterns, offsets, env.Log)
	if err != nil {
		return service.Service{}, err
	}
	// Connecting to the broker can take a long time. A poll that sends nothing records the logs
	// in the offsets now, so that they are found again whatever they have been rotated to by then.
	errNotYet := errors.New("not yet")
	_, err = tailer.Poll(context.Background(), func(tail.Chunk) error { return errNotYet })
	if err != nil && !errors.Is(err, errNotYet) {
		tailer.Close()
		return service.Service{}, err
	}
	f := &follower{Env: env, options: options, tailer: tailer, loggedReasons: map[string]bool{}}
	return service.Service{Run: f.run, OnlyPublishes: true}, nil
}

type follower struct {
	service.Env
	options Options
	tailer  *tail.Tailer
	// loggedReasons holds the reasons for skipping that have been logged, so that each is logged once.
	loggedReasons map[string]bool
}

func (f *follower) run(stop context.Context, ready func()) error {
	defer f.tailer.Close()
	ctx, cancel := service.Draining(stop)
	defer cancel()
	ready()
	lastError := ""
	for stop.Err() == nil {
		began := time.Now()
		progress, err := f.tailer.Poll(ctx, func(chunk tail.Chunk) error { return f.send(ctx, chunk) })
		if err == nil {
			lastError = ""
		} else if err.Error() != lastError {
			lastError = err.Error()
			f.Log.Warn("cannot ship; it will be tried until it succeeds", slog.String("cause", lastError))
		}
		if progress != tail.Behind || err != nil {
			retry.Sleep(stop, pauseAfterPoll(time.Since(began)))
		}
	}
	return nil
}

// pauseAfterPoll returns how long to wait after a poll that has caught up. A slow poll gets a longer pause:
// a node can have hundreds of pod logs, and the pause lets them be sent in fewer and fuller batches.
func pauseAfterPoll(pollTime time.Duration) time.Duration {
	const (
		shortest = 250 * time.Millisecond
		longest  = 5 * time.Second
		factor   = 9
	)
	return min(max(shortest, factor*pollTime), longest)
}

func (f *follower) send(ctx context.Context, chunk tail.Chunk) error {
	if err := f.Bus.CheckConnected(); err != nil {
		return err
	}
	r := newLiveReader(ctx, f.options)
	readErr := r.decoder.DecodeLines(chunk.Path, chunk.Content, chunk.FirstLine)
	recording, err := r.finishLive(readErr)
	if err != nil {
		return err
	}
	receipt, err := publishLive(ctx, f.Env, recording)
	if err != nil {
		return err
	}
	for reason := range receipt.Input.Skipped {
		if !f.loggedReasons[reason] {
			f.loggedReasons[reason] = true
			f.Log.Warn("skipping lines; /v1/clusters counts them from here on",
				slog.String("reason", reason), slog.Any("notes", recording.Notes()))
		}
	}
	return nil
}
