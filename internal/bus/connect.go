package bus

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// CallTimeout bounds one request to the broker.
const CallTimeout = 5 * time.Second

// Bus is a connection to the broker. Its Store is empty until [Bus.Prepare] has succeeded.
type Bus struct {
	Conn      *nats.Conn
	JetStream jetstream.JetStream
	Store
	address        string
	publishTimeout time.Duration
	// anonymous is set if the connection presents no credential.
	anonymous bool
}

// Options say where the broker is, and how to connect to it.
type Options struct {
	// URL is the broker's address, or several addresses separated by commas.
	URL   string
	Login Login
	// InProcess, if set, is an embedded broker to connect to in place of URL.
	InProcess nats.InProcessConnProvider
	// Wait makes Connect succeed while the broker is down, and keep trying in the
	// background. By default Connect fails at once.
	Wait bool
	// PublishTimeout is how long PublishBatch keeps trying through an outage. The default, three
	// seconds, is short enough to answer a log shipper before any of them times out.
	PublishTimeout time.Duration
	// Log gets reports of outages. It must be set.
	Log *slog.Logger
}

const defaultPublishTimeout = 3 * time.Second

// Connect opens a connection that reconnects after an outage of any length.
func Connect(options Options) (*Bus, error) {
	address := withoutCredentials(options.URL)
	log := options.Log.With(slog.String("nats", address))
	loginOptions, err := options.Login.natsOptions(log)
	if err != nil {
		return nil, err
	}
	target := options.URL
	if options.InProcess != nil {
		// A tls:// address would ask for TLS on the in-process pipe too.
		target = nats.DefaultURL
	}
	conn, err := nats.Connect(target, append(loginOptions, options.natsOptions(log)...)...)
	if err != nil {
		return nil, explainConnectError(err, address)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Bus{
		Conn:           conn,
		JetStream:      js,
		address:        address,
		publishTimeout: cmp.Or(options.PublishTimeout, defaultPublishTimeout),
		anonymous:      options.Login.isAnonymous() && address == options.URL,
	}, nil
}

func (o Options) natsOptions(log *slog.Logger) []nats.Option {
	return []nats.Option{
		nats.Name("auditsift"),
		nats.InProcessServer(o.InProcess),
		nats.RetryOnFailedConnect(o.Wait),
		nats.MaxReconnects(-1),
		// A token that is refused now may be in the middle of its rotation.
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500 * time.Millisecond),
		// Writes are not buffered through an outage. A buffered write could land long after
		// its sender had taken it to have failed, and had acted on that.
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
	}
}

// explainConnectError adds the likely remedy to an error from nats.Connect.
func explainConnectError(err error, address string) error {
	// A url.Error quotes the address, credentials included, so only its cause is shown.
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the NATS address is not a URL such as %s: %w", nats.DefaultURL, urlErr.Err)
	}
	if errors.Is(err, nats.ErrAuthorization) {
		return fmt.Errorf("NATS at %s refused the credential, or wants one such as --nats-token-file "+
			"(a token file in an encoding other than UTF-8 is a likely cause): %w", address, err)
	}
	if isUntrustedCertificate(err) {
		return fmt.Errorf("cannot trust NATS at %s (does --nats-ca name its authority?): %w", address, err)
	}
	return fmt.Errorf("cannot reach NATS at %s (is auditsift serve running?): %w", address, err)
}

func isUntrustedCertificate(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError))
}

// withoutCredentials cuts from each of a list of addresses everything up to its last @.
func withoutCredentials(addresses string) string {
	each := strings.Split(addresses, ",")
	for i, address := range each {
		if at := strings.LastIndex(address, "@"); at >= 0 {
			each[i] = address[at+1:]
		}
	}
	return strings.Join(each, ",")
}

// CheckConnected returns an error during an outage. It answers from local state, without
// asking the broker.
func (b *Bus) CheckConnected() error {
	if b.Conn.IsConnected() {
		return nil
	}
	cause := b.Conn.LastError()
	if errors.Is(cause, nats.ErrAuthorization) || isUntrustedCertificate(cause) {
		return fmt.Errorf("not connected to NATS at %s: %w", b.address, cause)
	}
	return fmt.Errorf("not connected to NATS at %s", b.address)
}

// Address returns the broker's address without credentials, so it is safe to show.
func (b *Bus) Address() string { return b.address }

// Close ends the connection.
func (b *Bus) Close() { b.Conn.Close() }
