// Package embedded runs the embedded NATS server.
package embedded

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/auditsift/auditsift/internal/auth"
)

// maxPayload fits a Fluent Bit chunk on the raw subject. One closes after 2 MB of
// MessagePack, is larger as JSON, and is lost if it is over the limit.
const maxPayload = 8 << 20

// handshakeSeconds allows for a whole fleet that reconnects at once.
const handshakeSeconds = 10

// Broker is a running server with JetStream on file storage.
type Broker struct {
	*server.Server
	lock      *flock.Flock
	gate      *gate
	closeGate func()
}

// Options say where a broker keeps its store, and how it listens.
type Options struct {
	DataDir string
	// Listen is host:port. Port 0 picks a free port.
	Listen string
	// SyncAlways has every write reach the disk before it is acknowledged.
	SyncAlways bool
	Policy     auth.Policy
	Log        *slog.Logger
}

// Start returns once the server takes connections.
func Start(options Options) (*Broker, error) {
	listen, policy, log := options.Listen, options.Policy, options.Log
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.Atoi(portText)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("the NATS address %q must be host:port", listen)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	if err := policy.CheckExposure("--nats-listen", listen, policy.Keyring.HasCredentials(), log); err != nil {
		return nil, err
	}
	lock, err := lockFolder(options.DataDir)
	if err != nil {
		return nil, err
	}
	settings := &server.Options{
		Host: host, Port: port, JetStream: true, StoreDir: options.DataDir, NoSigs: true, MaxPayload: maxPayload, SyncAlways: options.SyncAlways,
		TLSConfig: policy.TLS, TLSTimeout: handshakeSeconds, AuthTimeout: handshakeSeconds,
	}
	door := &gate{keyring: policy.Keyring, log: log}
	if policy.Keyring.HasCredentials() {
		settings.CustomClientAuthentication = door
	}
	embedded, err := server.NewServer(settings)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	broker, fatal := &Broker{embedded, lock, door, door.open(embedded)}, make(chan string, 1)
	embedded.SetLogger(serverLog{log, fatal}, false, false)
	embedded.Start()
	for !embedded.ReadyForConnections(50 * time.Millisecond) {
		select {
		case cause := <-fatal:
			broker.Stop()
			return nil, fmt.Errorf("cannot start the broker on %s: %s", listen, cause)
		default:
		}
	}
	return broker, nil
}

// lockFolder keeps a second server from corrupting the store.
func lockFolder(dataDir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dataDir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another auditsift is using the data folder %s", dataDir)
	}
	return lock, nil
}

// WriteMetrics writes Prometheus text. No series names a credential, since anyone may
// read them, and a credential is often named for its cluster.
func (b *Broker) WriteMetrics(w io.Writer) {
	refused, dropped := b.gate.relays.losses()
	metrics.WriteCounterUint64(w, "auditsift_nats_logins_refused_total", b.gate.refused.Load())
	metrics.WriteCounterUint64(w, "auditsift_nats_relay_refused_total", refused)
	metrics.WriteCounterUint64(w, "auditsift_nats_relay_dropped_total", dropped)
}

// Stop returns once the store is flushed and closed.
func (b *Broker) Stop() {
	b.closeGate()
	b.Shutdown()
	b.WaitForShutdown()
	_ = b.lock.Close() // The lock ends with the process in any case.
}

// serverLog passes on only what needs an operator's attention.
type serverLog struct {
	log   *slog.Logger
	fatal chan<- string
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

// logMessage leaves out the bytes that the server quotes from a client that it
// cannot parse, which can be part of a token or a Secret.
func logMessage(text string) slog.Attr {
	text, _, _ = strings.Cut(text, "proto='")
	return slog.String("message", text)
}

func (l serverLog) Warnf(format string, values ...any) {
	l.log.Warn("broker", logMessage(fmt.Sprintf(format, values...)))
}

func (l serverLog) Errorf(format string, values ...any) {
	l.log.Error("broker", logMessage(fmt.Sprintf(format, values...)))
}

func (l serverLog) Fatalf(format string, values ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, values...):
	default:
		l.Errorf(format, values...)
	}
}
