package main

import (
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/program"
	"github.com/auditsift/auditsift/internal/service"
)

func detectCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "detect [NAME...]", Short: "Run only the detectors: those named, or all", ValidArgs: builtinNames()}
	selected := selectionFlags(cmd)
	return stageCommand(cmd, shared, "127.0.0.1:8081", func(names []string) (program.Stage, error) {
		selected.only = append(selected.only, names...)
		return detectStage(shared, selected)
	})
}

func detectStage(shared *settings, selected *selection) (program.Stage, error) {
	known, err := shared.catalogue()
	if err != nil {
		return nil, err
	}
	chosen, settings, err := selected.choose(known, shared.Config)
	return func(env service.Env) (service.Service, error) {
		env.Config = settings
		return runner.Service(env, chosen)
	}, err
}
