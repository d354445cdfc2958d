package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/report"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func scanCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan PATH...",
		Short: "Find faults in files, folders, archives, URLs or - (standard input)",
		Example: "  auditsift scan must-gather.tar.gz\n" +
			"  oc adm node-logs --role=master --path=kube-apiserver/audit.log | auditsift scan -",
		Args: needPaths,
	}
	format, from := outputFlag(cmd, markdownFormat), originFlags(cmd)
	failOn := &choice{allowed: []string{auditsiftv1.SeverityInfo, auditsiftv1.SeverityWarning, auditsiftv1.SeverityCritical}}
	cmd.Flags().Var(failOn, "fail-on", "exit 1 if a finding is at least this severe")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		scanner, err := runner.NewScanner(builtin.All(), shared.Config)
		if err != nil {
			return err
		}
		recording, err := from.read(cmd, shared, paths)
		if err != nil {
			return err
		}
		defer recording.Close()
		err = recording.Batches(func(cluster string, next *auditsiftv1.Batch) error {
			scanner.Add(cmp.Or(cluster, "local"), next)
			return nil
		})
		if err != nil {
			return err
		}
		result := scanner.Finish()
		result.Notes = recording.Notes()
		if err := writeScan(cmd, format.value, result); err != nil {
			return err
		}
		fails := func(f *auditsiftv1.Finding) bool { return finding.Rank(f.Severity) >= finding.Rank(failOn.value) }
		if failOn.value != "" && slices.ContainsFunc(result.Findings, fails) {
			return errFindings
		}
		return nil
	}
	return cmd
}

func writeScan(cmd *cobra.Command, format string, result report.Scan) error {
	switch format {
	case jsonFormat:
		return result.WriteJSON(cmd.OutOrStdout())
	case markdownFormat:
		return result.WriteMarkdown(cmd.OutOrStdout())
	}
	text := newText()
	text.Scan(result)
	return text.Flush(cmd.OutOrStdout())
}
