// Package brokertest gives a test a real broker on a loopback port. [Start] starts the broker,
// and [Broker.Run] runs one of the pipeline's stages on it. Both end with the test.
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
	// URL is the broker's address. It stays the same across Stop and Resume.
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
	b.URL = b.running.ClientURL()
	b.address = b.running.Addr().String()
	b.Bus = b.connect()
	expect.OK(t, b.Bus.Prepare(t.Context(), config.Store{}))
	return b
}

// Stop stops the server, which begins an outage. The store is kept.
func (b *Broker) Stop() {
	if b.running != nil {
		b.running.Stop()
		b.running = nil
	}
}

// Resume starts the server again, and returns once every connection is back.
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
	// URL is where the stage serves HTTP.
	URL string
	// Env is the connection, config, log and metrics that the stage was given.
	Env service.Env
	// Stop drains the stage, as SIGTERM does, and returns its error.
	Stop func() error
	// Ended is closed once the stage has stopped.
	Ended <-chan struct{}
}

// Run runs a stage on a connection of its own, and returns once the stage is ready or has ended.
func (b *Broker) Run(settings config.Config, stage func(service.Env) (service.Service, error)) Running {
	t := b.t
	t.Helper()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	env := service.Env{Bus: b.connect(), Config: settings, Log: log, Metrics: metrics.NewSet()}
	built, err := stage(env)
	expect.OK(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.OK(t, err)

	ready := make(chan struct{})
	ended := make(chan struct{})
	process := &service.Process{Env: env, Listener: listener, Services: []service.Service{built}, OnReady: func() { close(ready) }}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var runErr error
	go func() {
		defer close(ended)
		runErr = process.Run(ctx)
	}()
	stop := sync.OnceValue(func() error {
		cancel()
		<-ended
		return runErr
	})
	t.Cleanup(func() { _ = stop() }) // A test that cares about the error asks for it.
	select {
	case <-ready:
	case <-ended:
	}
	return Running{URL: "http://" + listener.Addr().String(), Env: env, Stop: stop, Ended: ended}
}

// Counter reads one of the stage's metrics.
func (r Running) Counter(name string) uint64 { return r.Env.Metrics.GetOrCreateCounter(name).Get() }
