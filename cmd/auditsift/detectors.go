package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/report"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func detectorsCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detectors",
		Short: "List the detectors",
		Args:  cobra.NoArgs,
	}
	format := outputFlag(cmd)
	cmd.AddCommand(detectorsForgetCommand())
	rulesFlag(cmd, shared)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		known, err := shared.loadCatalogue()
		if err != nil {
			return err
		}
		type entry struct {
			Name     string `json:"name"`
			Severity string `json:"severity"`
			Summary  string `json:"summary"`
		}
		var entries []entry
		rows := [][]string{{"Name", "Severity", "Reports"}}
		for _, detector := range known {
			summary, _, _ := strings.Cut(detector.Doc, "\n")
			entries = append(entries, entry{detector.Name, severityOf(detector), summary})
			rows = append(rows, []string{detector.Name, severityOf(detector), summary})
		}
		if format.value == jsonFormat {
			return report.WriteJSON(cmd.OutOrStdout(), map[string][]entry{"detectors": entries})
		}
		page := newText()
		page.Table(rows)
		return page.Flush(cmd.OutOrStdout())
	}
	return cmd
}

func detectorsForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget NAME",
		Short: "Remove the state and findings of a detector that no longer runs",
		Args:  needArgs("a detector's NAME", 1),
	}
	server := serverFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error { return server.Forget(cmd.Context(), names[0]) }
	return cmd
}

// severityOf returns a detector's severity, which is warning if the detector sets none.
func severityOf(detector *detectors.Detector) string {
	return cmp.Or(detector.Severity, auditsiftv1.SeverityWarning)
}
