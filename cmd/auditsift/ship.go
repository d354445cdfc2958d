package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/prose"
	"github.com/auditsift/auditsift/internal/report"
)

func shipCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ship PATH... --cluster NAME",
		Short:   "Publish a cluster's logs to the broker",
		Example: "  auditsift ship must-gather/ --cluster prod-eu-1 --label platform=aws",
		Args:    needPaths,
	}
	from, address := originFlags(cmd, ""), natsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if from.cluster == "" {
			return errors.New("ship needs --cluster NAME, to say whose logs these are")
		}
		recording, err := from.read(cmd, shared, paths)
		if err != nil {
			return err
		}
		defer recording.Close()
		broker, err := bus.Connect(bus.Options{URL: *address, Log: newLog(slog.LevelWarn)})
		if err != nil {
			return err
		}
		defer broker.Close()
		if err := broker.Prepare(cmd.Context()); err != nil {
			return err
		}
		receipt, err := recording.Ship(cmd.Context(), broker, from.cluster)
		if err != nil {
			return fmt.Errorf("%w; running the same command again within an hour counts nothing twice", err)
		}
		for _, note := range recording.Notes() {
			cmd.PrintErrln(prose.Line(note))
		}
		summary := fmt.Sprintf("Shipped %s from %s.", report.Read(receipt.Input), prose.Line(from.cluster))
		if receipt.Resent > 0 {
			summary += fmt.Sprintf(" The broker already had %d of %d batches, and counts them once.", receipt.Resent, receipt.Batches)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), summary)
		return err
	}
	return cmd
}
