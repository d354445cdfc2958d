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

// restAfter is how long to wait after a poll that has caught up. A node can have hundreds of
// pod logs, and resting longer then sends them in fewer and fuller batches.
func restAfter(poll time.Duration) time.Duration {
	const shortest, longest, timesThePoll = 250 * time.Millisecond, 5 * time.Second, 9
	return min(max(shortest, timesThePoll*poll), longest)
}

// Follower is the service behind ship --follow. It keeps its place in the file
// offsets, and needs options.Cluster.
func Follower(env service.Env, patterns []string, offsets string, options Options) (service.Service, error) {
	tailer, err := tail.Open(patterns, offsets, env.Log)
	if err != nil {
		return service.Service{}, err
	}
	f := &follower{Env: env, options: options, tailer: tailer, reported: map[string]bool{}}
	// The broker may be long in coming. Noting the logs now lets them be found
	// again, whatever they are rotated to by then.
	notYet := errors.New("not yet")
	if _, err := tailer.Poll(context.Background(), func(tail.Chunk) error { return notYet }); err != nil && !errors.Is(err, notYet) {
		tailer.Close()
		return service.Service{}, err
	}
	return service.Service{Run: f.run, OnlyPublishes: true}, nil
}

type follower struct {
	service.Env
	options Options
	tailer  *tail.Tailer
	// reported holds the reasons for skipping that have been logged.
	reported map[string]bool
}

func (f *follower) run(stop context.Context, ready func()) error {
	defer f.tailer.Close()
	ctx, cancel := service.Draining(stop)
	defer cancel()
	ready()
	for lastCause := ""; stop.Err() == nil; {
		began := time.Now()
		progress, err := f.tailer.Poll(ctx, func(chunk tail.Chunk) error { return f.send(ctx, chunk) })
		if err == nil {
			lastCause = ""
		} else if err.Error() != lastCause {
			lastCause = err.Error()
			f.Log.Warn("cannot ship; it will be tried until it succeeds", slog.String("cause", lastCause))
		}
		if progress != tail.Behind || err != nil {
			retry.Sleep(stop, restAfter(time.Since(began)))
		}
	}
	return nil
}

func (f *follower) send(ctx context.Context, chunk tail.Chunk) error {
	if err := f.Bus.CheckConnected(); err != nil {
		return err
	}
	read := newLiveReader(ctx, f.options)
	recording, err := read.finishLive(read.decoder.DecodeLines(chunk.Path, chunk.Content, chunk.FirstLine))
	if err != nil {
		return err
	}
	receipt, err := store(ctx, f.Env, recording)
	if err != nil {
		return err
	}
	for reason := range receipt.Input.Skipped {
		if !f.reported[reason] {
			f.reported[reason] = true
			f.Log.Warn("skipping lines; /v1/clusters counts them from here on", slog.String("reason", reason), slog.Any("notes", recording.Notes()))
		}
	}
	return nil
}
