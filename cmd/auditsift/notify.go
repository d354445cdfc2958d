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
	cmd := &cobra.Command{Use: "notify", Short: "Run only the tracker, its API, the dashboard and the notifiers", Args: cobra.NoArgs}
	dryRun := cmd.Flags().Bool("dry-run", false, "print what would be sent; send and store nothing")
	once := cmd.Flags().Bool("once", false, "with --dry-run, exit after printing what is due now")
	holdFlag(cmd, shared)
	broker, listen := natsFlags(cmd), listenFlags(cmd, "127.0.0.1:8082")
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
		// The real notifier may well have the default address.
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

// holdFlag takes effect after the config is loaded, so that it adds to it.
func holdFlag(cmd *cobra.Command, shared *settings) {
	hold := cmd.Flags().Bool("hold", false, "file nothing until someone runs auditsift problems file ID")
	cmd.PreRun = func(*cobra.Command, []string) { shared.Notify.Hold = shared.Notify.Hold || *hold }
}

// checkSinks fails unless problems could be filed.
func checkSinks(shared *settings, flag string) error {
	if len(shared.Sinks) == 0 {
		return errors.New(flag + " needs a --config with sinks")
	}
	return shared.CheckSecrets()
}

// notifyScan files a scan's problems, and says on standard error what became of each.
func notifyScan(cmd *cobra.Command, shared *settings, result report.Scan) error {
	unfiled := 0
	outcomes := sink.Notify(untilSignal(cmd.Context()), shared.Config, result, newLog(slog.LevelWarn))
	for _, each := range outcomes {
		what := strings.TrimSpace("filed " + cmp.Or(each.Url, each.Key))
		switch {
		case each.Error != "":
			what, unfiled = strings.TrimSpace("failed: "+each.Error+". "+each.Remedy), unfiled+1
		case each.Known:
			what = strings.TrimSpace("known already " + each.Url)
			if each.TicketState != "" {
				what += " (" + each.TicketState + ")"
			}
		case each.State == auditsiftv1.DeliveryQueued:
			what, unfiled = "not filed, as notify.maxNewPerHour was reached", unfiled+1
		case each.State != auditsiftv1.DeliveryDelivered:
			what, unfiled = "not filed", unfiled+1
		}
		fmt.Fprintln(cmd.ErrOrStderr(), text.Line(fmt.Sprintf("%s: %s: %s", each.Sink, each.Title, what)))
	}
	if len(outcomes) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No problem is routed to a sink, so nothing was filed.")
	}
	if unfiled > 0 {
		return fmt.Errorf("%d of %d deliveries were not made", unfiled, len(outcomes))
	}
	return nil
}
