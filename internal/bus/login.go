package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/auditsift/auditsift/internal/text"
)

// Login names the files with which a connection proves who it is, and checks the broker.
// Each can be empty.
type Login struct {
	// Creds is a NATS credentials file, and NKey is a file with an NKey seed. At most one can be set.
	Creds, NKey string
	// Cert and Key are a TLS client certificate and its key. They go together.
	Cert, Key string
	// CA holds the authorities that may sign the broker's certificate. The default is the system's.
	CA string
	// TokenFile has a token on its first line. It is read again at each reconnection.
	TokenFile string
}

func (l Login) isAnonymous() bool { return l == Login{CA: l.CA} }

// natsOptions returns the connection options for the login. It tries every file now,
// because a connection that waits for its broker would otherwise hide a mistake.
func (l Login) natsOptions(log *slog.Logger) ([]nats.Option, error) {
	if (l.Cert == "") != (l.Key == "") {
		return nil, errors.New("--nats-cert and --nats-key go together")
	}
	if l.Creds != "" && l.NKey != "" {
		return nil, errors.New("give only one of --nats-creds and --nats-nkey")
	}
	files := []struct {
		flag, path string
		newOption  func() (nats.Option, error)
	}{
		{"--nats-creds", l.Creds, func() (nats.Option, error) { return credsOption(l.Creds) }},
		{"--nats-nkey", l.NKey, func() (nats.Option, error) { return nats.NkeyOptionFromSeed(l.NKey) }},
		{"--nats-cert", l.Cert, func() (nats.Option, error) { return nats.ClientCert(l.Cert, l.Key), nil }},
		{"--nats-ca", l.CA, func() (nats.Option, error) { return nats.RootCAs(l.CA), nil }},
		{"--nats-token-file", l.TokenFile, func() (nats.Option, error) { return tokenOption(l.TokenFile, log) }},
	}
	var options []nats.Option
	for _, file := range files {
		if file.path == "" {
			continue
		}
		option, err := file.newOption()
		if err == nil {
			err = option(new(nats.Options)) // Some options read their file only when they are applied.
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use %s %s: %w", file.flag, file.path, err)
		}
		options = append(options, option)
	}
	return options, nil
}

func credsOption(path string) (nats.Option, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	return nats.UserCredentials(path), nil
}

func tokenOption(path string, log *slog.Logger) (nats.Option, error) {
	if _, err := text.ReadFirstLine(path); err != nil {
		return nil, err
	}
	return nats.TokenHandler(func() string {
		token, err := text.ReadFirstLine(path)
		if err != nil {
			log.Warn("cannot read --nats-token-file", slog.Any("cause", err))
		}
		return token
	}), nil
}
