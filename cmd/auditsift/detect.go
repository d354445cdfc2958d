package main

import (
	"context"
	"os"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/cmd/auditsift/internal/rulefiles"
	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
)

func detectCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:       "detect [NAME...]",
		Short:     "Run only the detectors: those named, or all",
		ValidArgs: builtinNames(),
	}
	selected := selectionFlags(cmd, shared)
	return stageCommand(cmd, shared, "127.0.0.1:8081", func(names []string) (service.Stage, error) {
		selected.only = append(selected.only, names...)
		return detectStage(shared, selected)
	})
}

// lowerGCTarget makes the garbage collector run more often, because a fleet's detectors run
// out of memory before they run out of CPU. It does nothing if GOGC or GOMEMLIMIT is set.
func lowerGCTarget() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(60)
	}
}

// detectStage returns the stage that runs the selected detectors, and reloads the rule files when they change.
func detectStage(shared *settings, selected *selection) (service.Stage, error) {
	choose := func(files rulefiles.Files) ([]*detectors.Detector, config.Config, error) {
		loaded, err := files.Load(builtinNames())
		if err != nil {
			return nil, config.Config{}, err
		}
		known, err := shared.catalogueWith(loaded)
		if err != nil {
			return nil, config.Config{}, err
		}
		return selected.choose(known, shared.Config)
	}
	paths := shared.allRulePaths()
	files, err := rulefiles.Read(paths)
	if err != nil {
		return nil, err
	}
	chosen, effective, err := choose(files)
	if err != nil {
		return nil, err
	}
	return func(env service.Env) (service.Service, error) {
		lowerGCTarget()
		env.Config = effective
		detect, replace, err := runner.Reloadable(env, chosen)
		if err != nil || len(paths) == 0 {
			return detect, err
		}
		reload := func(changed rulefiles.Files) error {
			chosen, _, err := choose(changed)
			if err != nil {
				return err
			}
			return replace(chosen)
		}
		watchRules := func(ctx context.Context) { rulefiles.Watch(ctx, env, paths, files, reload) }
		return withBackgroundJob(detect, watchRules), nil
	}, nil
}

// withBackgroundJob returns a service that runs job beside stage. When the stage ends,
// the service cancels the job and waits for it.
func withBackgroundJob(stage service.Service, job func(context.Context)) service.Service {
	run := stage.Run
	stage.Run = func(ctx context.Context, ready func()) error {
		var jobs sync.WaitGroup
		defer jobs.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		jobs.Go(func() { job(ctx) })
		return run(ctx, ready)
	}
	return stage
}
