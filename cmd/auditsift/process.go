package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
)

type stage = service.Stage

var (
	untilSignal = service.UntilSignal
	newLog      = service.NewLog
	natsFlags   = service.NATSFlags
	listenFlags = service.ListenFlags
)

func newProcess(ctx context.Context, shared *settings, broker bus.Options, listen *service.ListenerFlags, stages ...stage) (*service.Process, error) {
	return service.NewProcess(ctx, shared.Config, broker, listen, stages...)
}

// stageCommand gives cmd the flags to run the stage that its arguments choose.
func stageCommand(cmd *cobra.Command, shared *settings, defaultAddress string, choose func(args []string) (stage, error)) *cobra.Command {
	broker, listen := natsFlags(cmd), listenFlags(cmd, defaultAddress)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := choose(args)
		if err != nil {
			return err
		}
		return service.RunStage(cmd.Context(), shared.Config, broker, listen, chosen)
	}
	return cmd
}
