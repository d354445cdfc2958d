package main

import (
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/service"
)

func ingestCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ingest",
		Short: "Run only the intakes: HTTP and the raw subject",
		Args:  cobra.NoArgs,
	}
	return stageCommand(cmd, shared, defaultListen, func([]string) (service.Stage, error) { return ingest.Service, nil })
}
