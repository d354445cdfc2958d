package rules

import (
	"context"
	"log/slog"
	"time"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
)

// Polling needs no help from the file system, and so sees a ConfigMap's swap of
// links as it does any edit.
const pollInterval = time.Second

// reading is one look at the paths.
type reading struct {
	files Files
	// failure is empty if they could be read.
	failure string
}

func (r reading) equal(other reading) bool {
	return r.failure == other.failure && r.files.Equal(other.files)
}

// Watch calls apply each time the files have changed from those last tried, until
// the context ends. If apply fails, it must leave the rules that were running.
func Watch(ctx context.Context, env service.Env, paths []string, running Files, apply func(Files) error) {
	reloads, broken := env.Metrics.GetOrCreateCounter("auditsift_rules_reloads_total"), env.Metrics.GetOrCreateGauge("auditsift_rules_broken", nil)
	tried := reading{files: running}
	for previous := tried; retry.Sleep(ctx, pollInterval); {
		files, err := Read(paths)
		now := reading{files: files}
		if err != nil {
			now.failure = err.Error()
		}
		// The same twice over is no file in the middle of being written.
		isNews := now.equal(previous) && !now.equal(tried)
		if previous = now; !isNews {
			continue
		}
		if tried = now; err == nil {
			err = apply(files)
		}
		if err != nil {
			broken.Set(1)
			env.Log.Error("the rules have changed and cannot be loaded; the last good ones keep running", slog.Any("cause", err))
			continue
		}
		broken.Set(0)
		reloads.Inc()
		env.Log.Info("reloaded the rules")
	}
}
