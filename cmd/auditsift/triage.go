package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func fileCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "file ID", Short: "File a problem now, despite hold, a mute or the hourly cap", Args: needArgs("a problem's ID", 1)}
	server := serverFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		const wait = 10 * time.Second
		filed, err := server.File(cmd.Context(), args[0])
		underWay := func(d *auditsiftv1.Delivery) bool { return d.State != auditsiftv1.DeliveryDelivered && d.Error == "" }
		for until := time.Now().Add(wait); err == nil && slices.ContainsFunc(filed.Deliveries, underWay) && time.Now().Before(until); {
			retry.Sleep(cmd.Context(), 100*time.Millisecond)
			var now []*auditsiftv1.Problem
			if now, err = server.Problems(cmd.Context(), client.Filter{Problem: args[0]}); len(now) == 1 {
				filed = now[0]
			}
		}
		return showProblem(cmd, filed, err)
	}
	return cmd
}

func linkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "link ID KEY", Short: "Make a ticket that exists a problem's own", Args: needArgs("a problem's ID and a ticket's KEY", 2)}
	server, name := serverFlag(cmd), cmd.Flags().String("sink", "", "`NAME` of the Jira sink, if there are several")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		linked, err := server.Link(cmd.Context(), args[0], *name, args[1])
		return showProblem(cmd, linked, err)
	}
	return cmd
}

func showProblem(cmd *cobra.Command, p *auditsiftv1.Problem, err error) error {
	if err != nil {
		return err
	}
	text := newText()
	text.Problems([]*auditsiftv1.Problem{p})
	return text.Flush(cmd.OutOrStdout())
}

func needArgs(what string, count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count || slices.Contains(args, "") {
			return fmt.Errorf("%s needs %s", cmd.CommandPath(), what)
		}
		return nil
	}
}

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "forget NAME", Short: "Remove the state and findings of a detector that no longer runs", Args: needArgs("a detector's NAME", 1)}
	server := serverFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error { return server.Forget(cmd.Context(), names[0]) }
	return cmd
}
