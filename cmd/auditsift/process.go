package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/VictoriaMetrics/metrics"
	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
)

// A stage makes one of the pipeline's services.
type stage func(service.Env) (service.Service, error)

// untilSignal ends at SIGTERM or an interrupt. A second one kills the process.
func untilSignal(ctx context.Context) context.Context {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}

// newProcess connects and listens. The caller closes the process's bus.
func newProcess(ctx context.Context, shared *settings, broker bus.Options, listen string, stages ...stage) (*service.Process, error) {
	connection, err := bus.Connect(broker)
	if err != nil {
		return nil, err
	}
	process := &service.Process{Env: service.Env{Bus: connection, Config: shared.Config, Log: broker.Log, Metrics: metrics.NewSet()}}
	for _, build := range stages {
		built, err := build(process.Env)
		if err != nil {
			connection.Close()
			return nil, err
		}
		process.Services = append(process.Services, built)
	}
	where := []slog.Attr{slog.String("nats", connection.Address())}
	if listen != "" {
		if process.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", listen); err != nil {
			connection.Close()
			return nil, fmt.Errorf("%w; choose another address with --listen", err)
		}
		where = slices.Insert(where, 0, slog.String("http", "http://"+process.Listener.Addr().String()))
	}
	process.OnReady = func() { broker.Log.LogAttrs(ctx, slog.LevelInfo, "ready", where...) }
	return process, nil
}

// runStage runs one stage against an external broker, until a signal.
func runStage(ctx context.Context, shared *settings, address, listen string, chosen stage) error {
	ctx = untilSignal(ctx)
	process, err := newProcess(ctx, shared, bus.Options{URL: address, Wait: true, Log: newLog(slog.LevelInfo)}, listen, chosen)
	if err != nil {
		return err
	}
	defer process.Env.Bus.Close()
	return process.Run(ctx)
}

// stageCommand gives cmd the flags to run the stage that its arguments choose.
func stageCommand(cmd *cobra.Command, shared *settings, defaultAddress string, choose func(args []string) (stage, error)) *cobra.Command {
	address, listen := natsFlag(cmd), listenFlag(cmd, defaultAddress)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, err := choose(args)
		if err != nil {
			return err
		}
		return runStage(cmd.Context(), shared, *address, *listen, chosen)
	}
	return cmd
}
