package main

import (
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/wire"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether a server is working: its clusters, detectors and sinks, and what it dropped",
		Args:  cobra.NoArgs,
	}
	server := serverFlag(cmd)
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := server.Status(cmd.Context())
		if err != nil {
			return err
		}
		if format.value == jsonFormat {
			return report.WriteJSON(cmd.OutOrStdout(), wire.MarshalJSON(status))
		}
		clusters, err := server.Clusters(cmd.Context())
		if err != nil {
			return err
		}
		page := newText()
		page.Status(status, clusters)
		return page.Flush(cmd.OutOrStdout())
	}
	return cmd
}
