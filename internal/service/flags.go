package service

import (
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/auditsift/auditsift/internal/bus"
)

// BrokerFlags is where NATS is, and how to log in to it.
type BrokerFlags struct {
	URL   string
	Login bus.Login
}

// NATSFlags adds --nats and the flags that go with it.
func NATSFlags(cmd *cobra.Command) *BrokerFlags {
	b := new(BrokerFlags)
	flags := cmd.Flags()
	flags.StringVar(&b.URL, "nats", nats.DefaultURL, "`URL` of the NATS server, or several with commas between")
	flags.StringVar(&b.Login.TokenFile, "nats-token-file", "", "`FILE` whose first line is a token for NATS; read again at each reconnect")
	flags.StringVar(&b.Login.Creds, "nats-creds", "", "NATS creds `FILE`")
	flags.StringVar(&b.Login.NKey, "nats-nkey", "", "`FILE` with an nkey seed for NATS")
	flags.StringVar(&b.Login.Cert, "nats-cert", "", "PEM `FILE` with a client certificate for NATS")
	flags.StringVar(&b.Login.Key, "nats-key", "", "PEM `FILE` with the key of --nats-cert")
	flags.StringVar(&b.Login.CA, "nats-ca", "", "PEM `FILE` with the authority that signed the NATS server's certificate")
	return b
}

// ListenFlags adds --listen, with a default address, and the flags that protect a listener.
func ListenFlags(cmd *cobra.Command, address string) *ListenerFlags {
	l := new(ListenerFlags)
	flags := cmd.Flags()
	flags.StringVar(&l.Address, "listen", address, "`ADDRESS` for HTTP; port 0 picks a free one")
	flags.StringVar(&l.certFile, "tls-cert", "", "PEM `FILE` with the certificate to listen with; reloaded when it changes")
	flags.StringVar(&l.keyFile, "tls-key", "", "PEM `FILE` with the key of --tls-cert")
	flags.BoolVar(&l.allowUnauthenticated, "allow-unauthenticated", false, "listen beyond loopback even with no credentials configured")
	return l
}

// AddHelpHint adds a pointer to --help to an error in a flag. Pass it to [cobra.Command.SetFlagErrorFunc].
func AddHelpHint(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// FlagsFromEnvironment sets each flag that was not given from AUDITSIFT_<FLAG>.
func FlagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "AUDITSIFT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if value == "" || flag.Changed || err != nil {
			return
		}
		if cause := flags.Set(flag.Name, value); cause != nil {
			err = fmt.Errorf("%s: %w", variable, cause)
		}
	})
	return err
}
