package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/report/baseline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink"
)

func scanCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan PATH...",
		Short: "Find faults in files, folders, archives, URLs or - (standard input)",
		Example: "  auditsift scan must-gather.tar.gz\n" +
			"  oc adm node-logs --role=master --path=kube-apiserver/audit.log | auditsift scan -\n" +
			"  auditsift scan --fleet clusters/ -o html > report.html\n" +
			"  auditsift scan audit.log --baseline main.json --fail-on warning -o junit > junit.xml",
		Args: needPaths,
	}
	format, from, selected := outputFlag(cmd, markdownFormat, junitFormat, htmlFormat), originFlags(cmd), selectionFlags(cmd, shared)
	failOn := &choice{allowed: []string{auditsiftv1.SeverityInfo, auditsiftv1.SeverityWarning, auditsiftv1.SeverityCritical}}
	cmd.Flags().Var(failOn, "fail-on", "exit 1 if a finding is at least this severe")
	baselinePath := cmd.Flags().String("baseline", "", "an earlier scan's JSON `FILE`; only what is new or markedly worse then fails")
	details := cmd.Flags().Bool("details", false, "print each finding in full: evidence, targets, the whole fix and a command that reproduces it")
	notify := cmd.Flags().Bool("notify", false, "file the problems in the config's sinks")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *notify {
			if err := checkSinks(shared, "--notify"); err != nil {
				return err
			}
		}
		scanner, err := newScanner(shared, selected)
		if err != nil {
			return err
		}
		var earlier *baseline.Baseline
		if *baselinePath != "" {
			if earlier, err = baseline.Read(*baselinePath); err != nil {
				return err
			}
		}
		recording, err := from.read(cmd, shared, paths)
		if err != nil {
			return err
		}
		defer recording.Close()
		result, err := judge(scanner, recording)
		if err != nil {
			return err
		}
		if earlier != nil {
			result.CompareWith(earlier)
		}
		if err := writeScan(cmd, scanOutput{format: format.value, failOn: failOn.value, details: *details}, result); err != nil {
			return err
		}
		if *notify {
			if err := notifyScan(cmd, shared, result); err != nil {
				return err
			}
		}
		if failOn.value != "" && result.Fails(failOn.value) {
			return errFailed
		}
		return nil
	}
	return cmd
}

func newScanner(shared *settings, selected *selection) (*runner.Scanner, error) {
	known, err := shared.catalogue()
	if err != nil {
		return nil, err
	}
	chosen, settings, err := selected.choose(known, shared.Config)
	if err != nil {
		return nil, err
	}
	return runner.NewScanner(chosen, settings)
}

func judge(scanner *runner.Scanner, recording *ingest.Recording) (report.Scan, error) {
	// Neither the built-in detectors nor rules keep an event.
	scanner.NoCopies, recording.Reuses = true, true
	err := recording.Batches(func(cluster string, next *auditsiftv1.Batch) error {
		scanner.Add(cmp.Or(cluster, "local"), next)
		return nil
	})
	if err != nil {
		return report.Scan{}, err
	}
	result := scanner.Finish()
	result.Notes = recording.Notes()
	return result, nil
}

// scanOutput is what the flags ask of a scan's report.
type scanOutput struct {
	format, failOn string
	details        bool
}

func writeScan(cmd *cobra.Command, output scanOutput, result report.Scan) error {
	switch output.format {
	case jsonFormat:
		return result.WriteJSON(cmd.OutOrStdout())
	case markdownFormat:
		return result.WriteMarkdown(cmd.OutOrStdout())
	case htmlFormat:
		return sink.WriteScanPage(cmd.OutOrStdout(), result)
	case junitFormat:
		return result.WriteJUnit(cmd.OutOrStdout(), cmp.Or(output.failOn, auditsiftv1.SeverityWarning))
	}
	text := newText()
	if output.details {
		text.Scan(result)
	} else {
		text.Brief(result)
	}
	return text.Flush(cmd.OutOrStdout())
}
