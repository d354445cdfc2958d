// Package bus is the connection to NATS, and the streams and buckets on it.
package bus

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service/retry"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// Bus is usable once [Bus.Prepare] has succeeded.
type Bus struct {
	Conn      *nats.Conn
	JetStream jetstream.JetStream
	Store
	address   string
	patience  time.Duration
	anonymous bool
}

// Options say where the broker is.
type Options struct {
	// URL is one address, or several with commas between.
	URL   string
	Login Login
	// InProcess, if set, is an embedded broker to use instead.
	InProcess nats.InProcessConnProvider
	// Wait makes Connect succeed while the broker is down, and keep trying.
	Wait bool
	// Patience is how long PublishBatch rides out an outage. The default is short
	// enough to answer a shipper before any of them times out.
	Patience time.Duration
	Log      *slog.Logger
}

// Connect opens a connection that reconnects for as long as it takes.
func Connect(options Options) (*Bus, error) {
	address := withoutCredentials(options.URL)
	log := options.Log.With(slog.String("nats", address))
	login, err := options.Login.options(log)
	if err != nil {
		return nil, err
	}
	anonymous := options.Login.isAnonymous() && address == options.URL
	if options.InProcess != nil {
		// A tls:// address would ask for TLS on the pipe too.
		options.URL = nats.DefaultURL
	}
	conn, err := nats.Connect(options.URL, append(login,
		nats.Name("auditsift"),
		nats.InProcessServer(options.InProcess),
		nats.RetryOnFailedConnect(options.Wait),
		nats.MaxReconnects(-1),
		// A token that is refused now may be in the middle of its rotation.
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500*time.Millisecond),
		// A write held back through an outage could land long after its sender had
		// given it up, and acted on that.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the broker; reconnecting", slog.Any("cause", err))
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("reconnected to the broker") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("broker error", slog.Any("cause", err))
		}),
	)...)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the NATS address is not a URL such as %s: %w", nats.DefaultURL, urlErr.Err)
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("NATS at %s refused the credential, or wants one such as --nats-token-file (a token file in an encoding other than UTF-8 is a likely cause): %w", address, err)
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return nil, fmt.Errorf("cannot trust NATS at %s (does --nats-ca name its authority?): %w", address, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach NATS at %s (is auditsift serve running?): %w", address, err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Bus{Conn: conn, JetStream: js, address: address, anonymous: anonymous, patience: cmp.Or(options.Patience, defaultPatience)}, nil
}

func withoutCredentials(addresses string) string {
	each := strings.Split(addresses, ",")
	for i, address := range each {
		if at := strings.LastIndex(address, "@"); at >= 0 {
			each[i] = address[at+1:]
		}
	}
	return strings.Join(each, ",")
}

// Close ends the connection.
func (b *Bus) Close() { b.Conn.Close() }

// PrepareToPublish is Prepare for a shipper. One with a credential may have no right
// to look at the store, and leaves that to the services.
func (b *Bus) PrepareToPublish(ctx context.Context, settings config.Store) error {
	if b.anonymous {
		return b.Prepare(ctx, settings)
	}
	return b.CheckConnected()
}

// BatchID puts an id among its cluster's own, if it is not there already. The
// stream has one set of ids, in which a cluster could otherwise take another's.
func BatchID(cluster, id string) string {
	if prefix := subject.Escape(cluster) + "."; id != "" && !strings.HasPrefix(id, prefix) {
		return prefix + id
	}
	return id
}

// Stored says what became of a published batch.
type Stored struct {
	Position uint64
	// Resent is true if the stream already had a batch with this id.
	Resent bool
}

const defaultPatience = 3 * time.Second

// PublishBatch returns once the batch is stored. It rides out a short outage,
// which the id makes safe.
func (b *Bus) PublishBatch(ctx context.Context, cluster, id string, events *auditsiftv1.Batch) (Stored, error) {
	message, err := EncodeBatch(cluster, BatchID(cluster, id), events)
	if err != nil {
		return Stored{}, err
	}
	deadline := time.Now().Add(b.patience)
	for pause := (retry.Backoff{Longest: time.Second}); ; {
		ack, err := b.publishOnce(ctx, message)
		if err == nil {
			return Stored{ack.Sequence, ack.Duplicate}, nil
		}
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == http.StatusForbidden {
			return Stored{}, errors.New(refusal.Description)
		}
		if errors.Is(err, jetstream.ErrNoStreamResponse) {
			err = fmt.Errorf("%w (has a service created the store, and may this credential publish to %s?)", err, message.Subject)
		}
		if errors.Is(err, nats.ErrMaxPayload) || time.Now().After(deadline) || !pause.Wait(ctx) {
			return Stored{}, err
		}
	}
}

func (b *Bus) publishOnce(ctx context.Context, message *nats.Msg) (*jetstream.PubAck, error) {
	if err := b.CheckConnected(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return b.JetStream.PublishMsg(ctx, message)
}

// CallTimeout bounds one request to the broker.
const CallTimeout = 5 * time.Second

// CheckConnected answers from local state, without asking the broker.
func (b *Bus) CheckConnected() error {
	if b.Conn.IsConnected() {
		return nil
	}
	if cause := b.Conn.LastError(); errors.Is(cause, nats.ErrAuthorization) || errors.As(cause, new(*tls.CertificateVerificationError)) {
		return fmt.Errorf("not connected to NATS at %s: %w", b.address, cause)
	}
	return fmt.Errorf("not connected to NATS at %s", b.address)
}

// Address is the broker's, without credentials.
func (b *Bus) Address() string { return b.address }
