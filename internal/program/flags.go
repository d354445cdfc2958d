package program

import (
	"fmt"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// NATSFlag adds --nats.
func NATSFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("nats", nats.DefaultURL, "`URL` of the NATS server, or several with commas between")
}

// ListenFlag adds --listen, with a default address.
func ListenFlag(cmd *cobra.Command, address string) *string {
	return cmd.Flags().String("listen", address, "`ADDRESS` for HTTP; port 0 picks a free one")
}

// PointToHelp is for [cobra.Command.SetFlagErrorFunc].
func PointToHelp(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// FlagsFromEnvironment sets each flag that was not given from AUDITSIFT_<FLAG>.
func FlagsFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "AUDITSIFT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(variable); value != "" && !flag.Changed && err == nil {
			if err = flags.Set(flag.Name, value); err != nil {
				err = fmt.Errorf("%s: %w", variable, err)
			}
		}
	})
	return err
}
