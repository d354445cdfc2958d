package main

import (
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/sink"
)

func notifyCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "notify", Short: "Run only the tracker, its API and the notifiers", Args: cobra.NoArgs}
	return stageCommand(cmd, shared, "127.0.0.1:8082", func([]string) (stage, error) { return sink.Service, nil })
}
