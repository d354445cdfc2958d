package main

import (
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
)

func ingestCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "ingest", Short: "Run only the intakes: HTTP and the raw subject", Args: cobra.NoArgs}
	return stageCommand(cmd, shared, defaultListen, func([]string) (stage, error) { return ingest.Service, nil })
}
