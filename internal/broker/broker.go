// Package broker runs the embedded NATS server.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// maxPayload fits a Fluent Bit chunk on the raw subject. One closes after 2 MB of
// MessagePack, is larger as JSON, and is lost if it is over the limit.
const maxPayload = 8 << 20

// Broker is a running server with JetStream on file storage.
type Broker struct {
	*server.Server
	lock *flock.Flock
}

// Start returns once the server takes connections. Port 0 picks a free port. With
// syncAlways, every write reaches the disk before it is acknowledged.
func Start(dataDir, listen string, syncAlways bool, log *slog.Logger) (*Broker, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.Atoi(portText)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("the NATS address %q must be host:port", listen)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	lock, err := lockFolder(dataDir)
	if err != nil {
		return nil, err
	}
	embedded, err := server.NewServer(&server.Options{Host: host, Port: port, JetStream: true, StoreDir: dataDir, NoSigs: true, MaxPayload: maxPayload, SyncAlways: syncAlways})
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	broker, fatal := &Broker{embedded, lock}, make(chan string, 1)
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

// Stop returns once the store is flushed and closed.
func (b *Broker) Stop() {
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

func (l serverLog) Warnf(format string, values ...any) {
	l.log.Warn("broker", slog.String("message", fmt.Sprintf(format, values...)))
}

func (l serverLog) Errorf(format string, values ...any) {
	l.log.Error("broker", slog.String("message", fmt.Sprintf(format, values...)))
}

func (l serverLog) Fatalf(format string, values ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, values...):
	default:
		l.Errorf(format, values...)
	}
}
