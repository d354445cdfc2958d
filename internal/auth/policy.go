package auth

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
)

// Policy is how a process's listeners are protected. Its zero value has no TLS,
// asks for no credential and keeps to loopback.
type Policy struct {
	Keyring *Keyring
	// TLS is nil for plain text.
	TLS *tls.Config
	// AllowUnauthenticated lets a listener that asks for no credential be reached from anywhere.
	AllowUnauthenticated bool
}

// CheckExposure refuses an address beyond loopback for a listener that is not guarded
// by credentials, and warns if tokens would cross the network unencrypted. Its errors
// name flag, the flag that gave the address.
func (p Policy) CheckExposure(flag, address string, guarded bool, log *slog.Logger) error {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	switch {
	case err != nil:
		return fmt.Errorf("%w; choose another address with %s", err, flag)
	case resolved.IP.IsLoopback():
	case !guarded && !p.AllowUnauthenticated:
		return fmt.Errorf("%s %s would let in anyone who can reach it; "+
			"set auth.credentials in the config, or pass --allow-unauthenticated", flag, address)
	case guarded && p.TLS == nil:
		log.Warn("tokens will cross the network unencrypted; set --tls-cert and --tls-key unless something else encrypts them",
			slog.String("address", address))
	}
	return nil
}

// ServerTLS returns a TLS config that follows changes to a certificate and its key, or nil
// if neither file is given. While the files do not match, as between the two writes of a
// renewal, the last good certificate is served.
func ServerTLS(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("--tls-cert and --tls-key go together")
	}
	current, err := newReloader(log, func(previous *tls.Certificate) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return previous, fmt.Errorf("cannot use --tls-cert %s with --tls-key %s: %w", certFile, keyFile, err)
		}
		return &pair, nil
	})
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current.get(), nil },
	}, nil
}
