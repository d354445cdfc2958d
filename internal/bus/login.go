package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/auditsift/auditsift/internal/text"
)

// Login is the files with which a connection proves who it is, and checks the
// broker. Each can be empty.
type Login struct{ Creds, NKey, Cert, Key, CA, TokenFile string }

func (l Login) isAnonymous() bool { return l == Login{CA: l.CA} }

// options tries every file at once, so that a connection that waits for its broker
// does not hide a mistake.
func (l Login) options(log *slog.Logger) (all []nats.Option, err error) {
	if (l.Cert == "") != (l.Key == "") {
		return nil, errors.New("--nats-cert and --nats-key go together")
	}
	if l.Creds != "" && l.NKey != "" {
		return nil, errors.New("give only one of --nats-creds and --nats-nkey")
	}
	for _, each := range []struct {
		flag, file string
		option     func() (nats.Option, error)
	}{
		{"--nats-creds", l.Creds, func() (nats.Option, error) { _, err := os.Stat(l.Creds); return nats.UserCredentials(l.Creds), err }},
		{"--nats-nkey", l.NKey, func() (nats.Option, error) { return nats.NkeyOptionFromSeed(l.NKey) }},
		{"--nats-cert", l.Cert, func() (nats.Option, error) { return nats.ClientCert(l.Cert, l.Key), nil }},
		{"--nats-ca", l.CA, func() (nats.Option, error) { return nats.RootCAs(l.CA), nil }},
		{"--nats-token-file", l.TokenFile, func() (nats.Option, error) { return tokenOption(l.TokenFile, log) }},
	} {
		if each.file == "" {
			continue
		}
		option, err := each.option()
		if err == nil {
			err = option(new(nats.Options))
		}
		if err != nil {
			return nil, fmt.Errorf("cannot use %s %s: %w", each.flag, each.file, err)
		}
		all = append(all, option)
	}
	return all, nil
}

func tokenOption(file string, log *slog.Logger) (nats.Option, error) {
	_, err := text.ReadFirstLine(file)
	return nats.TokenHandler(func() string {
		token, err := text.ReadFirstLine(file)
		if err != nil {
			log.Warn("cannot read --nats-token-file", slog.Any("cause", err))
		}
		return token
	}), err
}
