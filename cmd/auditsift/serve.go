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
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run every service in one process, on an embedded broker",
		Args:  cobra.NoArgs,
	}
	server := serveFlags(cmd, shared, "auditsift-data")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := service.UntilSignal(cmd.Context())
		return server.run(ctx, shared, service.NewLog(slog.LevelInfo), func(process *service.Process) error { return process.Run(ctx) })
	}
	return cmd
}

const syncAlways = "always"

// allInOne holds the flags of serve and demo, which run the broker and all three stages in one process.
type allInOne struct {
	sync                *choice
	dataDir, natsListen *string
	listen              *service.ListenerFlags
	selected            *selection
}

func serveFlags(cmd *cobra.Command, shared *settings, defaultDataDir string) allInOne {
	holdFlag(cmd, shared)
	sync := &choice{value: "interval", allowed: []string{"interval", syncAlways}}
	cmd.Flags().Var(sync, "sync", "when writes reach the disk: every two minutes, or before each acknowledgement")
	return allInOne{
		sync:       sync,
		dataDir:    cmd.Flags().String("data-dir", defaultDataDir, "`FOLDER` for the broker's store"),
		listen:     service.ListenFlags(cmd, defaultListen),
		natsListen: cmd.Flags().String("nats-listen", "127.0.0.1:4222", "`ADDRESS` for NATS clients, such as ship"),
		selected:   selectionFlags(cmd, shared),
	}
}

// run starts the embedded broker, builds the process, and passes the process to use, which must run it.
// The broker stops when use returns.
func (a allInOne) run(ctx context.Context, shared *settings, log *slog.Logger, use func(*service.Process) error) error {
	detect, err := detectStage(shared, a.selected)
	if err != nil {
		return err
	}
	policy, err := a.listen.Policy(shared.Auth, log)
	if err != nil {
		return err
	}
	broker, err := embedded.Start(embedded.Options{
		DataDir:    *a.dataDir,
		Listen:     *a.natsListen,
		SyncAlways: a.sync.value == syncAlways,
		Policy:     policy,
		Log:        log,
	})
	if err != nil {
		return err
	}
	defer broker.Stop()
	options := bus.Options{URL: broker.ClientURL(), InProcess: broker, Log: log}
	process, err := service.NewProcess(ctx, shared.Config, options, a.listen, ingest.Service, detect, sink.Service)
	if err != nil {
		return err
	}
	defer process.Env.Bus.Close()
	process.Env.Metrics.RegisterMetricsWriter(broker.WriteMetrics)
	return use(process)
}
