package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/service"
)

func detectCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "detect [NAME...]", Short: "Run only the detectors: those named, or all", ValidArgs: detectorNames()}
	return stageCommand(cmd, shared, "127.0.0.1:8081", func(names []string) (stage, error) {
		if len(names) == 0 {
			return detectStage(builtin.All()), nil
		}
		var chosen []*detectors.Detector
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			detector, err := findDetector(name)
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, detector)
		}
		return detectStage(chosen), nil
	})
}

func detectStage(chosen []*detectors.Detector) stage {
	return func(env service.Env) (service.Service, error) { return runner.Service(env, chosen) }
}
