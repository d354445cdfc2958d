package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/bus/embedded"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/sink"
)

func serveCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run every service in one process, on an embedded broker", Args: cobra.NoArgs}
	server := serveFlags(cmd, shared, "auditsift-data")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := untilSignal(cmd.Context())
		return server.run(ctx, shared, newLog(slog.LevelInfo), func(process *service.Process) error { return process.Run(ctx) })
	}
	return cmd
}

const syncAlways = "always"

type allInOne struct {
	sync                *choice
	dataDir, natsListen *string
	listen              *service.ListenerFlags
	selected            *selection
}

func serveFlags(cmd *cobra.Command, shared *settings, dataDir string) allInOne {
	holdFlag(cmd, shared)
	sync := &choice{"interval", []string{"interval", syncAlways}}
	cmd.Flags().Var(sync, "sync", "when writes reach the disk: every two minutes, or before each acknowledgement")
	return allInOne{
		sync:       sync,
		dataDir:    cmd.Flags().String("data-dir", dataDir, "`FOLDER` for the broker's store"),
		listen:     listenFlags(cmd, defaultListen),
		natsListen: cmd.Flags().String("nats-listen", "127.0.0.1:4222", "`ADDRESS` for NATS clients, such as ship"),
		selected:   selectionFlags(cmd, shared),
	}
}

// run starts the broker, and keeps it up for as long as use takes.
func (a allInOne) run(ctx context.Context, shared *settings, log *slog.Logger, use func(*service.Process) error) error {
	detect, err := detectStage(shared, a.selected)
	if err != nil {
		return err
	}
	policy, err := a.listen.Policy(shared.Auth, log)
	if err != nil {
		return err
	}
	embedded, err := embedded.Start(embedded.Options{DataDir: *a.dataDir, Listen: *a.natsListen, SyncAlways: a.sync.value == syncAlways, Policy: policy, Log: log})
	if err != nil {
		return err
	}
	defer embedded.Stop()
	options := bus.Options{URL: embedded.ClientURL(), InProcess: embedded, Log: log}
	process, err := newProcess(ctx, shared, options, a.listen, ingest.Service, detect, sink.Service)
	if err != nil {
		return err
	}
	defer process.Env.Bus.Close()
	process.Env.Metrics.RegisterMetricsWriter(embedded.WriteMetrics)
	return use(process)
}
