package main

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func findingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "findings [ID]",
		Short: "List a server's findings, or show one in full",
		Args:  cobra.MaximumNArgs(1),
	}
	server := serverFlag(cmd)
	filter := filterFlags(cmd)
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		findings, err := server.Findings(cmd.Context(), *filter)
		if err != nil {
			return err
		}
		slices.SortFunc(findings, finding.Compare)
		if len(ids) > 0 {
			findings = slices.DeleteFunc(findings, func(f *auditsiftv1.Finding) bool { return f.Id != ids[0] })
			if len(findings) == 0 {
				return fmt.Errorf("there is no finding %q; auditsift findings lists them", ids[0])
			}
		}
		page := newText()
		switch {
		case format.value == jsonFormat:
			return report.WriteJSON(cmd.OutOrStdout(), map[string]json.RawMessage{"findings": wire.MarshalJSONList(findings)})
		case len(ids) > 0:
			page.Finding(findings[0])
		default:
			clusters, err := server.Clusters(cmd.Context())
			if err != nil {
				return err
			}
			page.Findings(findings, clusters)
		}
		return page.Flush(cmd.OutOrStdout())
	}
	return cmd
}
