package main

import (
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/wire"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Say whether a server is working: its clusters, detectors and sinks, and what it dropped", Args: cobra.NoArgs}
	server, format := serverFlag(cmd), outputFlag(cmd)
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
		text := newText()
		text.Status(status, clusters)
		return text.Flush(cmd.OutOrStdout())
	}
	return cmd
}
