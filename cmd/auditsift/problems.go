package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func problemsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "problems [ID]",
		Short: "List a server's problems and their tickets, or show one as a bug report",
		Args:  cobra.MaximumNArgs(1),
	}
	server := serverFlag(cmd)
	filter := filterFlags(cmd)
	format := outputFlag(cmd)
	cmd.AddCommand(problemsFileCommand(), problemsLinkCommand())
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if len(ids) > 0 {
			filter.Problem = ids[0]
		}
		problems, err := worstProblems(cmd.Context(), server, *filter)
		if err != nil {
			return err
		}
		var findings []*auditsiftv1.Finding
		if filter.Problem != "" {
			findings, err = server.Findings(cmd.Context(), client.Filter{Problem: filter.Problem})
			if err != nil {
				return err
			}
			if len(problems) == 0 || len(findings) == 0 {
				return fmt.Errorf("there is no problem %q; auditsift problems lists them", filter.Problem)
			}
		}
		page := newText()
		switch {
		case format.value == jsonFormat:
			return report.WriteJSON(cmd.OutOrStdout(), map[string]json.RawMessage{"problems": wire.MarshalJSONList(problems)})
		case findings != nil:
			page.Problem(problems[0], slices.SortedFunc(slices.Values(findings), finding.Compare))
		default:
			page.Problems(problems)
		}
		return page.Flush(cmd.OutOrStdout())
	}
	return cmd
}

// worstProblems fetches problems and sorts them by severity, then by number of clusters, then by count, highest first.
func worstProblems(ctx context.Context, server *client.Client, filter client.Filter) ([]*auditsiftv1.Problem, error) {
	problems, err := server.Problems(ctx, filter)
	slices.SortStableFunc(problems, func(a, b *auditsiftv1.Problem) int {
		return cmp.Or(
			cmp.Compare(finding.SeverityRank(b.Severity), finding.SeverityRank(a.Severity)),
			cmp.Compare(len(b.Clusters), len(a.Clusters)),
			cmp.Compare(b.Count, a.Count),
		)
	})
	return problems, err
}
