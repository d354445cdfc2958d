package main

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/report"
)

func shipCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ship PATH...",
		Short:   "Publish logs to the broker",
		Example: "  auditsift ship must-gather/\n  auditsift ship audit.log --cluster prod-eu-1 --label platform=aws",
		Args:    needPaths,
	}
	from, address := originFlags(cmd), natsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		recording, err := from.read(cmd, shared, paths)
		if err != nil {
			return err
		}
		defer recording.Close()
		if err := recording.CheckNamed(); err != nil {
			return fmt.Errorf("ship needs --cluster NAME or --fleet, as %w", err)
		}
		return shipOnce(cmd, recording, *address)
	}
	return cmd
}

func shipOnce(cmd *cobra.Command, recording *ingest.Recording, address string) error {
	broker, err := bus.Connect(bus.Options{URL: address, Patience: 30 * time.Second, Log: newLog(slog.LevelWarn)})
	if err != nil {
		return err
	}
	defer broker.Close()
	if err := broker.Prepare(cmd.Context()); err != nil {
		return err
	}
	receipts, err := recording.Ship(cmd.Context(), broker)
	if err != nil {
		return fmt.Errorf("%w; running the same command again within an hour counts nothing twice", err)
	}
	printNotes(cmd, recording.Notes())
	for _, receipt := range receipts {
		summary := fmt.Sprintf("Shipped %s from %s.", report.Read(receipt.Input), receipt.Cluster)
		if receipt.Resent > 0 {
			summary += fmt.Sprintf(" The broker already had %d of %d batches, and counts them once.", receipt.Resent, receipt.Batches)
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), summary); err != nil {
			return err
		}
	}
	return nil
}
