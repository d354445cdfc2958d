package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/program"
	"github.com/auditsift/auditsift/internal/service"
)

type stage = program.Stage

var (
	untilSignal = program.UntilSignal
	newLog      = program.NewLog
	natsFlags   = program.NATSFlags
	listenFlags = program.ListenFlags
)

func newProcess(ctx context.Context, shared *settings, broker bus.Options, listen *program.Listen, stages ...stage) (*service.Process, error) {
	return program.NewProcess(ctx, shared.Config, broker, listen, stages...)
}

// stageCommand gives cmd the flags to run the stage that its arguments choose.
func stageCommand(cmd *cobra.Command, shared *settings, defaultAddress string, choose func(args []string) (stage, error)) *cobra.Command {
	broker, listen := natsFlags(cmd), listenFlags(cmd, defaultAddress)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := choose(args)
		if err != nil {
			return err
		}
		return program.RunStage(cmd.Context(), shared.Config, broker, listen, chosen)
	}
	return cmd
}
