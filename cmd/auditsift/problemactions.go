package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func problemsFileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "file ID",
		Short: "File a problem now, despite hold, a mute or the hourly cap",
		Args:  needArgs("a problem's ID", 1),
	}
	server := serverFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		problem, err := fileAndWait(cmd.Context(), server, args[0])
		if err != nil {
			return err
		}
		return showProblem(cmd, problem)
	}
	return cmd
}

// fileAndWait asks the server to file a problem, and waits up to ten seconds for each delivery to
// succeed or fail. It returns the problem's latest state, in which a delivery may still be pending.
func fileAndWait(ctx context.Context, server *client.Client, id string) (*auditsiftv1.Problem, error) {
	problem, err := server.File(ctx, id)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(10 * time.Second)
	for slices.ContainsFunc(problem.Deliveries, isPending) && time.Now().Before(deadline) {
		retry.Sleep(ctx, 100*time.Millisecond)
		latest, err := server.Problems(ctx, client.Filter{Problem: id})
		if err != nil {
			return nil, err
		}
		if len(latest) == 1 {
			problem = latest[0]
		}
	}
	return problem, nil
}

func isPending(delivery *auditsiftv1.Delivery) bool {
	return delivery.State != auditsiftv1.DeliveryDelivered && delivery.Error == ""
}

func problemsLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link ID KEY",
		Short: "Make a ticket that exists a problem's own",
		Args:  needArgs("a problem's ID and a ticket's KEY", 2),
	}
	server := serverFlag(cmd)
	sinkName := cmd.Flags().String("sink", "", "`NAME` of the ticket sink, if there are several")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		linked, err := server.Link(cmd.Context(), args[0], *sinkName, args[1])
		if err != nil {
			return err
		}
		return showProblem(cmd, linked)
	}
	return cmd
}

func showProblem(cmd *cobra.Command, problem *auditsiftv1.Problem) error {
	page := newText()
	page.Problems([]*auditsiftv1.Problem{problem})
	return page.Flush(cmd.OutOrStdout())
}
