package service

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/VictoriaMetrics/metrics"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
)

// A Stage builds the [Service] of one of the pipeline's stages.
type Stage func(Env) (Service, error)

// UntilSignal returns a context that ends at SIGTERM or an interrupt. A second signal kills the process.
func UntilSignal(ctx context.Context) context.Context {
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}

// NewProcess connects to the broker, builds the stages and opens the listener. The caller
// must close the process's bus.
func NewProcess(ctx context.Context, settings config.Config, broker bus.Options, listen *ListenerFlags, stages ...Stage) (*Process, error) {
	connection, err := bus.Connect(broker)
	if err != nil {
		return nil, err
	}
	process := &Process{Env: Env{Bus: connection, Config: settings, Log: broker.Log, Metrics: metrics.NewSet()}}
	for _, build := range stages {
		built, err := build(process.Env)
		if err != nil {
			connection.Close()
			return nil, err
		}
		process.Services = append(process.Services, built)
	}
	addresses := []slog.Attr{slog.String("nats", connection.Address())}
	if listen.Address != "" {
		if err := listen.open(ctx, process); err != nil {
			connection.Close()
			return nil, err
		}
		addresses = slices.Insert(addresses, 0, slog.String("http", process.URL()))
	}
	process.OnReady = func() { broker.Log.LogAttrs(ctx, slog.LevelInfo, "ready", addresses...) }
	return process, nil
}

// RunStage runs one stage against an external broker, until a signal.
func RunStage(ctx context.Context, settings config.Config, broker *BrokerFlags, listen *ListenerFlags, stage Stage) error {
	ctx = UntilSignal(ctx)
	options := bus.Options{URL: broker.URL, Login: broker.Login, Wait: true, Log: NewLog(slog.LevelInfo)}
	process, err := NewProcess(ctx, settings, options, listen, stage)
	if err != nil {
		return err
	}
	defer process.Env.Bus.Close()
	return process.Run(ctx)
}
