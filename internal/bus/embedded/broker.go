// Package embedded runs a NATS server inside the auditsift process. Start with [Start].
//
// If the config has credentials, clients log in with tokens (authenticator.go). A service's
// token opens the account that holds the store. An ingest token opens an account of its
// own, from which a relay carries only well-formed messages for that token's clusters to
// the store (relay.go).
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

// maxPayload is the largest message that the server takes. It fits a Fluent Bit chunk on
// the raw subject. A chunk closes after 2 MB of MessagePack, is larger as JSON, and is lost
// if it is over the limit.
const maxPayload = 8 << 20

// handshakeSeconds is how long a client has for TLS, and again for its login. It allows
// for a whole fleet that reconnects at once.
const handshakeSeconds = 10

// Broker is a running server with JetStream on file storage.
type Broker struct {
	*server.Server
	lock          *flock.Flock
	authenticator *authenticator
}

// Options say where a broker keeps its store, and how it listens.
type Options struct {
	// DataDir is the store's folder, which is created if need be. Only one broker can use it at a time.
	DataDir string
	// Listen is host:port. Port 0 picks a free port.
	Listen string
	// SyncAlways makes every write reach the disk before it is acknowledged. By default the
	// server syncs periodically.
	SyncAlways bool
	// Policy holds the credentials and the TLS settings. With no credentials, any client is let in.
	Policy auth.Policy
	// Log gets the server's warnings and errors. It must be set.
	Log *slog.Logger
}

// Start starts a broker, and returns once it takes connections.
func Start(options Options) (*Broker, error) {
	host, port, err := parseListen(options.Listen)
	if err != nil {
		return nil, err
	}
	policy := options.Policy
	if err := policy.CheckExposure("--nats-listen", options.Listen, policy.Keyring.HasCredentials(), options.Log); err != nil {
		return nil, err
	}
	lock, err := lockFolder(options.DataDir)
	if err != nil {
		return nil, err
	}
	settings := &server.Options{
		Host:        host,
		Port:        port,
		JetStream:   true,
		StoreDir:    options.DataDir,
		SyncAlways:  options.SyncAlways,
		NoSigs:      true,
		MaxPayload:  maxPayload,
		TLSConfig:   policy.TLS,
		TLSTimeout:  handshakeSeconds,
		AuthTimeout: handshakeSeconds,
	}
	broker := &Broker{lock: lock, authenticator: &authenticator{keyring: policy.Keyring, log: options.Log}}
	if policy.Keyring.HasCredentials() {
		settings.CustomClientAuthentication = broker.authenticator
	}
	broker.Server, err = server.NewServer(settings)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	broker.authenticator.start(broker.Server)

	fatal := make(chan string, 1)
	broker.SetLogger(serverLog{log: options.Log, fatal: fatal}, false, false)
	broker.Start()
	for !broker.ReadyForConnections(50 * time.Millisecond) {
		select {
		case cause := <-fatal:
			broker.Stop()
			return nil, fmt.Errorf("cannot start the broker on %s: %s", options.Listen, cause)
		default:
		}
	}
	return broker, nil
}

func parseListen(listen string) (host string, port int, err error) {
	host, portText, splitErr := net.SplitHostPort(listen)
	port, portErr := strconv.Atoi(portText)
	if splitErr != nil || portErr != nil {
		return "", 0, fmt.Errorf("the NATS address %q must be host:port", listen)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	return host, port, nil
}

// lockFolder creates and locks the data folder, so that a second server cannot corrupt the store.
func lockFolder(dataDir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dataDir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another auditsift is using the data folder %s", dataDir)
	}
	return lock, nil
}

// WriteMetrics writes the broker's counters as Prometheus text. No series names a credential,
// because anyone may read the metrics, and a credential is often named for its cluster.
func (b *Broker) WriteMetrics(w io.Writer) {
	refused, dropped := b.authenticator.relays.losses()
	metrics.WriteCounterUint64(w, "auditsift_nats_logins_refused_total", b.authenticator.refusedLogins.Load())
	metrics.WriteCounterUint64(w, "auditsift_nats_relay_refused_total", refused)
	metrics.WriteCounterUint64(w, "auditsift_nats_relay_dropped_total", dropped)
}

// Stop shuts the server down, and returns once the store is flushed and closed.
func (b *Broker) Stop() {
	b.authenticator.stop()
	b.Shutdown()
	b.WaitForShutdown()
	_ = b.lock.Close() // The lock ends with the process in any case.
}

// serverLog is the server's logger. It passes on only what needs an operator's attention.
type serverLog struct {
	log *slog.Logger
	// fatal takes the first fatal error, which Start returns.
	fatal chan<- string
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

// logMessage makes a log attribute of a server message. It cuts off the bytes that the server
// quotes from a client that it cannot parse, because those can be part of a token or a Secret.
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
