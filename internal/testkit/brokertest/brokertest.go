// Package brokertest runs the embedded broker, and stages on it, for tests.
package brokertest

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/bus/embedded"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// Broker is a real server on a loopback port, which ends with the test.
type Broker struct {
	// URL stays the same across a restart.
	URL string
	// Bus is a prepared connection for the test's own use.
	Bus *bus.Bus

	t                *testing.T
	dataDir, address string
	running          *embedded.Broker
	connections      []*bus.Bus
}

// Start starts a broker with an empty store.
func Start(t *testing.T) *Broker {
	t.Helper()
	b := &Broker{t: t, dataDir: t.TempDir(), address: "127.0.0.1:0"}
	b.Resume()
	t.Cleanup(b.Stop)
	b.URL, b.address = b.running.ClientURL(), b.running.Addr().String()
	b.Bus = b.connect()
	expect.OK(t, b.Bus.Prepare(t.Context(), config.Store{}))
	return b
}

// Stop begins an outage.
func (b *Broker) Stop() {
	if b.running != nil {
		b.running.Stop()
		b.running = nil
	}
}

// Resume ends an outage.
func (b *Broker) Resume() {
	b.t.Helper()
	var err error
	b.running, err = embedded.Start(embedded.Options{DataDir: b.dataDir, Listen: b.address, Log: slog.New(slog.DiscardHandler)})
	expect.OK(b.t, err)
	expect.Eventually(b.t, "all have reconnected", func() bool {
		return !slices.ContainsFunc(b.connections, func(c *bus.Bus) bool { return c.Conn.FlushTimeout(time.Second) != nil })
	})
}

func (b *Broker) connect() *bus.Bus {
	b.t.Helper()
	connection, err := bus.Connect(bus.Options{URL: b.URL, Log: slog.New(slog.DiscardHandler)})
	expect.OK(b.t, err)
	b.connections = append(b.connections, connection)
	b.t.Cleanup(connection.Close)
	return connection
}

// Running is a stage that is serving.
type Running struct {
	// URL is where it serves HTTP.
	URL string
	Env service.Env
	// Stop drains the stage, as SIGTERM does, and returns its error.
	Stop func() error
	// Ended is closed once it has stopped.
	Ended <-chan struct{}
}

// Run runs a stage on a connection of its own, and returns once it is ready.
func (b *Broker) Run(settings config.Config, stage func(service.Env) (service.Service, error)) Running {
	t := b.t
	t.Helper()
	env := service.Env{Bus: b.connect(), Config: settings, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Metrics: metrics.NewSet()}
	built, err := stage(env)
	expect.OK(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.OK(t, err)

	ready, ended := make(chan struct{}), make(chan struct{})
	process := &service.Process{Env: env, Listener: listener, Services: []service.Service{built}, OnReady: func() { close(ready) }}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	go func() {
		defer close(ended)
		err = process.Run(ctx)
	}()
	stop := sync.OnceValue(func() error {
		cancel()
		<-ended
		return err
	})
	t.Cleanup(func() { _ = stop() }) // A test that cares about the error asks for it.
	select {
	case <-ready:
	case <-ended:
	}
	return Running{"http://" + listener.Addr().String(), env, stop, ended}
}

// Counter reads one of the stage's metrics.
func (r Running) Counter(name string) uint64 { return r.Env.Metrics.GetOrCreateCounter(name).Get() }
