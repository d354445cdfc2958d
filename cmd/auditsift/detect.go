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
	cmd := &cobra.Command{Use: "detect [NAME...]", Short: "Run only the detectors: those named, or all", ValidArgs: builtinNames()}
	selected := selectionFlags(cmd, shared)
	return stageCommand(cmd, shared, "127.0.0.1:8081", func(names []string) (service.Stage, error) {
		selected.only = append(selected.only, names...)
		return detectStage(shared, selected)
	})
}

// collectMoreOften trades time for memory, which is what a fleet's detectors run out of
// first. It leaves the choice to a user who has made one.
func collectMoreOften() {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(60)
	}
}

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
	chosen, settings, err := choose(files)
	return func(env service.Env) (service.Service, error) {
		collectMoreOften()
		env.Config = settings
		detect, replace, err := runner.Reloadable(env, chosen)
		if err != nil || len(paths) == 0 {
			return detect, err
		}
		return alongside(detect, func(ctx context.Context) {
			rulefiles.Watch(ctx, env, paths, files, func(changed rulefiles.Files) error {
				chosen, _, err := choose(changed)
				if err != nil {
					return err
				}
				return replace(chosen)
			})
		}), nil
	}, err
}

// alongside returns a service that also does a job for as long as it runs.
func alongside(stage service.Service, job func(context.Context)) service.Service {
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
