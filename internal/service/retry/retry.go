// Package retry paces repeated attempts. [Backoff] gives the pauses, and [Forever] restarts a job with them.
package retry

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

// Backoff gives pauses that double from 100 ms up to Longest. Longest has no default and must be set.
type Backoff struct {
	Longest time.Duration
	last    time.Duration
}

// Next returns the next pause, shortened at random by up to a quarter so that replicas do not retry in step.
func (b *Backoff) Next() time.Duration {
	b.last = min(b.Longest, max(100*time.Millisecond, 2*b.last))
	return b.last - rand.N(b.last/4)
}

// Reset starts again from the shortest pause.
func (b *Backoff) Reset() { b.last = 0 }

// Wait sleeps for the next pause, and reports false if the context ends first.
func (b *Backoff) Wait(ctx context.Context) bool { return Sleep(ctx, b.Next()) }

// Sleep waits for a time, and reports false if the context ends first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// Forever runs job again each time it fails, until it returns nil or the context ends.
func Forever(ctx context.Context, log *slog.Logger, job func() error) {
	backoff := Backoff{Longest: 5 * time.Second}
	for {
		started := time.Now()
		err := job()
		if err == nil || ctx.Err() != nil {
			return
		}
		log.Warn("interrupted; starting again", slog.Any("cause", err))
		if time.Since(started) > time.Minute {
			backoff.Reset()
		}
		if !backoff.Wait(ctx) {
			return
		}
	}
}
