package main

import (
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/service"
)

// stageCommand completes a command that runs one stage of the pipeline on an external broker.
// It adds the broker and listener flags. newStage builds the stage from the command's arguments.
func stageCommand(
	cmd *cobra.Command, shared *settings, defaultAddress string, newStage func(args []string) (service.Stage, error),
) *cobra.Command {
	broker := service.NATSFlags(cmd)
	listen := service.ListenFlags(cmd, defaultAddress)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stage, err := newStage(args)
		if err != nil {
			return err
		}
		return service.RunStage(cmd.Context(), shared.Config, broker, listen, stage)
	}
	return cmd
}
