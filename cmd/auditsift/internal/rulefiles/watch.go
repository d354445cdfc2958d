package rulefiles

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
)

// pollInterval is how often Watch reads the files. Polling needs no notification from
// the file system, so it sees a ConfigMap's swap of symbolic links like any other edit.
const pollInterval = time.Second

// poll is the outcome of reading the paths once.
type poll struct {
	files Files
	// errorText is empty if the paths could be read.
	errorText string
}

func (p poll) equal(other poll) bool {
	return p.errorText == other.errorText && slices.Equal(p.files.files, other.files.files)
}

// Watch calls apply each time the files differ from the version that was last tried,
// until the context ends. The first version is running. If apply fails, it must
// leave the current rules running.
func Watch(ctx context.Context, env service.Env, paths []string, running Files, apply func(Files) error) {
	reloads := env.Metrics.GetOrCreateCounter("auditsift_rules_reloads_total")
	broken := env.Metrics.GetOrCreateGauge("auditsift_rules_broken", nil)
	lastTried := poll{files: running}
	previous := lastTried
	for retry.Sleep(ctx, pollInterval) {
		files, err := Read(paths)
		current := poll{files: files}
		if err != nil {
			current.errorText = err.Error()
		}
		// Waiting for two equal polls avoids loading a file that is half written.
		stable := current.equal(previous)
		previous = current
		if !stable || current.equal(lastTried) {
			continue
		}

		lastTried = current
		if err == nil {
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
