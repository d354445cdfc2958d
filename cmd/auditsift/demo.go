package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire/client"
)

func demoCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Serve, ship a made-up fleet through the pipeline, and show what it finds",
		Long: "Serve, ship a made-up fleet through the pipeline, and show what it finds.\n\n" +
			"Its data is temporary unless --data-dir is given. With --config, the demo's problems are filed in the sinks for real.",
		Args: cobra.NoArgs,
	}
	server := serveFlags(cmd, shared, "")
	api := clientFlags(cmd)
	once := cmd.Flags().Bool("once", false, "exit after showing the problems, instead of serving on")
	logs := cmd.Flags().String("logs", "", "keep the fleet's logs in this `FOLDER`, to try scan on")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scratch, err := os.MkdirTemp("", "auditsift-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		*server.dataDir = cmp.Or(*server.dataDir, filepath.Join(scratch, "data"))
		avoidBusyPort(cmd, "listen", &server.listen.Address)
		avoidBusyPort(cmd, "nats-listen", server.natsListen)

		ctx, stop := context.WithCancel(service.UntilSignal(cmd.Context()))
		defer stop()
		return server.run(ctx, shared, service.NewLog(slog.LevelWarn), func(process *service.Process) error {
			api.Address = process.URL()
			group, ctx := errgroup.WithContext(ctx)
			process.OnReady = func() {
				group.Go(func() error {
					err := playDemo(ctx, cmd, process.Env.Bus, api, cmp.Or(*logs, scratch), *once)
					if ctx.Err() != nil {
						// Ctrl-C is the normal way to end the demo.
						err = nil
					}
					if *once {
						stop()
					}
					return err
				})
			}
			group.Go(func() error { return process.Run(ctx) })
			return group.Wait()
		})
	}
	return cmd
}

// avoidBusyPort sets address to the flag's default or, if that port is in use, to any free port,
// because the demo must work with no set-up. It keeps an address that the user chose.
func avoidBusyPort(cmd *cobra.Command, flag string, address *string) {
	if cmd.Flags().Changed(flag) && *address != "" {
		return
	}
	*address = cmd.Flags().Lookup(flag).DefValue
	probe, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", *address)
	if err == nil {
		err = probe.Close()
	}
	if err != nil {
		*address = "127.0.0.1:0"
	}
}

// playDemo writes the made-up fleet's logs to folder, ships them, and prints the problems that are found.
func playDemo(ctx context.Context, cmd *cobra.Command, broker *bus.Bus, api *client.Client, folder string, once bool) error {
	clusters, err := synth.WriteDemo(folder, time.Now().Truncate(time.Minute))
	if err != nil {
		return fmt.Errorf("cannot write the demo's logs: %w", err)
	}
	positions := map[string]uint64{}
	for _, cluster := range clusters {
		options := ingest.Options{Cluster: cluster.Name, Labels: cluster.Labels}
		recording, err := ingest.Read(ctx, []string{filepath.Join(folder, cluster.Name)}, options)
		if err != nil {
			return err
		}
		receipts, err := recording.Ship(ctx, broker)
		recording.Close()
		if err != nil {
			return err
		}
		positions[cluster.Name] = receipts[0].Position
	}
	for cluster, position := range positions {
		if err := awaitCaughtUp(ctx, broker, cluster, position); err != nil {
			return err
		}
	}
	return showDemo(ctx, cmd, api, len(clusters), once)
}

// awaitCaughtUp waits until the pipeline has processed a cluster's events up to a position in the stream.
func awaitCaughtUp(ctx context.Context, broker *bus.Bus, cluster string, position uint64) error {
	for {
		retry.Sleep(ctx, 20*time.Millisecond)
		if err := ctx.Err(); err != nil {
			return err
		}
		caughtUp, err := broker.CaughtUp(ctx, cluster, position)
		if err != nil || caughtUp {
			return err
		}
	}
}

func showDemo(ctx context.Context, cmd *cobra.Command, server *client.Client, clusters int, once bool) error {
	problems, err := worstProblems(ctx, server, client.Filter{})
	if err != nil {
		return err
	}
	page := newText()
	page.Paragraph(fmt.Sprintf("The logs of %s went through the broker, the detectors and the tracker, which found %s.",
		text.Count(clusters, "made-up cluster"), text.Count(len(problems), "problem")))
	page.Problems(problems)
	if once || len(problems) == 0 {
		page.Paragraph("To read each as a bug report, run the demo without --once. To try your own logs: auditsift scan PATH")
		return page.Flush(cmd.OutOrStdout())
	}
	serverOption := ""
	if server.Address != "http://"+defaultListen {
		serverOption = " --server " + server.Address
	}
	const nextSteps = "The dashboard is at %[1]s until Ctrl-C, with a preview of each ticket and Slack message. " +
		"In another terminal, try:\n" +
		"  auditsift problems %[2]s%[3]s   # one problem as a bug report\n" +
		"  curl %[1]s/v1/findings"
	page.Paragraph(fmt.Sprintf(nextSteps, server.Address, problems[0].Id, serverOption))
	return page.Flush(cmd.OutOrStdout())
}
