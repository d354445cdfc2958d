package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink"
)

func notifyCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notify",
		Short: "Run only the tracker, its API, the dashboard and the notifiers",
		Args:  cobra.NoArgs,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "print what would be sent; send and store nothing")
	once := cmd.Flags().Bool("once", false, "with --dry-run, exit after printing what is due now")
	holdFlag(cmd, shared)
	broker := service.NATSFlags(cmd)
	listen := service.ListenFlags(cmd, "127.0.0.1:8082")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*dryRun {
			if *once {
				return errors.New("--once goes with --dry-run")
			}
			return service.RunStage(cmd.Context(), shared.Config, broker, listen, sink.Service)
		}
		if len(shared.Sinks) == 0 {
			return errors.New("--dry-run needs a --config with sinks")
		}
		// A dry run listens only if asked to, because the real notifier may be using the default address.
		if !cmd.Flags().Changed("listen") {
			listen.Address = ""
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		var done func()
		if *once {
			done = stop
		}
		return service.RunStage(ctx, shared.Config, broker, listen, sink.DryRun(cmd.OutOrStdout(), done))
	}
	return cmd
}

// holdFlag adds --hold. The flag is applied in PreRun, after the config file is loaded,
// so that either the flag or the file can turn holding on.
func holdFlag(cmd *cobra.Command, shared *settings) {
	hold := cmd.Flags().Bool("hold", false, "file nothing until someone runs auditsift problems file ID")
	cmd.PreRun = func(*cobra.Command, []string) { shared.Notify.Hold = shared.Notify.Hold || *hold }
}

// checkSinks fails unless the config has a sink and the sinks' secrets can be read.
// The error names the flag that needs the sinks.
func checkSinks(shared *settings, flag string) error {
	if len(shared.Sinks) == 0 {
		return errors.New(flag + " needs a --config with sinks")
	}
	return shared.CheckSecrets()
}

// notifyScan files a scan's problems, and prints the outcome of each delivery to standard error.
// It fails if any delivery was not made.
func notifyScan(cmd *cobra.Command, shared *settings, result report.Scan) error {
	unfiled := 0
	outcomes := sink.Notify(service.UntilSignal(cmd.Context()), shared.Config, result, service.NewLog(slog.LevelWarn))
	for _, outcome := range outcomes {
		description, filed := describeOutcome(outcome)
		if !filed {
			unfiled++
		}
		fmt.Fprintln(cmd.ErrOrStderr(), text.SafeLine(fmt.Sprintf("%s: %s: %s", outcome.Sink, outcome.Title, description)))
	}
	if len(outcomes) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No problem is routed to a sink, so nothing was filed.")
	}
	if unfiled > 0 {
		return fmt.Errorf("%d of %d deliveries were not made", unfiled, len(outcomes))
	}
	return nil
}

// describeOutcome says what became of one delivery, and reports whether the sink now has the problem.
func describeOutcome(outcome sink.Outcome) (description string, filed bool) {
	switch {
	case outcome.Error != "":
		return strings.TrimSpace("failed: " + outcome.Error + ". " + outcome.Remedy), false
	case outcome.Known:
		description = strings.TrimSpace("known already " + outcome.Url)
		if outcome.TicketState != "" {
			description += " (" + outcome.TicketState + ")"
		}
		return description, true
	case outcome.State == auditsiftv1.DeliveryQueued:
		return "not filed, as notify.maxNewPerHour was reached", false
	case outcome.State != auditsiftv1.DeliveryDelivered:
		return "not filed", false
	default:
		return strings.TrimSpace("filed " + cmp.Or(outcome.Url, outcome.Key)), true
	}
}
