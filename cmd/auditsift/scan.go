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
	flags := scanFlags{
		format:   outputFlag(cmd, markdownFormat, junitFormat, htmlFormat),
		origin:   originFlags(cmd),
		selected: selectionFlags(cmd, shared),
		failOn:   &choice{allowed: []string{auditsiftv1.SeverityInfo, auditsiftv1.SeverityWarning, auditsiftv1.SeverityCritical}},
	}
	cmd.Flags().Var(flags.failOn, "fail-on", "exit 1 if a finding is at least this severe")
	cmd.Flags().StringVar(&flags.baseline, "baseline", "", "an earlier scan's JSON `FILE`; only what is new or markedly worse then fails")
	cmd.Flags().BoolVar(&flags.details, "details", false,
		"print each finding in full: evidence, targets, the whole fix and a command that reproduces it")
	cmd.Flags().BoolVar(&flags.notify, "notify", false, "file the problems in the config's sinks")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error { return runScan(cmd, shared, flags, paths) }
	return cmd
}

type scanFlags struct {
	format   *choice
	origin   *logOrigin
	selected *selection
	// failOn is the lowest severity that makes the scan exit with status 1. If it is empty, no finding does.
	failOn *choice
	// baseline is the path of an earlier scan's JSON report, or empty.
	baseline string
	details  bool
	notify   bool
}

// runScan checks the sinks, the rules and the baseline before it reads any log, so that a mistake in one fails at once.
func runScan(cmd *cobra.Command, shared *settings, flags scanFlags, paths []string) error {
	if flags.notify {
		if err := checkSinks(shared, "--notify"); err != nil {
			return err
		}
	}
	scanner, err := newScanner(shared, flags.selected)
	if err != nil {
		return err
	}
	var earlier *baseline.Baseline
	if flags.baseline != "" {
		earlier, err = baseline.Read(flags.baseline)
		if err != nil {
			return err
		}
	}

	recording, err := flags.origin.read(cmd, shared, paths)
	if err != nil {
		return err
	}
	defer recording.Close()
	result, err := scanRecording(scanner, recording)
	if err != nil {
		return err
	}
	if earlier != nil {
		result.CompareWith(earlier)
	}

	if err := writeScan(cmd, flags, result); err != nil {
		return err
	}
	if flags.notify {
		if err := notifyScan(cmd, shared, result); err != nil {
			return err
		}
	}
	if flags.failOn.value != "" && result.Fails(flags.failOn.value) {
		return errFailed
	}
	return nil
}

func newScanner(shared *settings, selected *selection) (*runner.Scanner, error) {
	known, err := shared.loadCatalogue()
	if err != nil {
		return nil, err
	}
	chosen, effective, err := selected.choose(known, shared.Config)
	if err != nil {
		return nil, err
	}
	return runner.NewScanner(chosen, effective)
}

// scanRecording runs the detectors over a recording. Logs that name no cluster are reported as the cluster "local".
func scanRecording(scanner *runner.Scanner, recording *ingest.Recording) (report.Scan, error) {
	// Neither the built-in detectors nor rules keep a reference to an event, so events
	// need not be copied and their memory can be reused.
	scanner.NoCopies = true
	recording.Reuses = true
	err := recording.Batches(func(cluster string, batch *auditsiftv1.Batch) error {
		scanner.Add(cmp.Or(cluster, "local"), batch)
		return nil
	})
	if err != nil {
		return report.Scan{}, err
	}
	result := scanner.Finish()
	result.Notes = recording.Notes()
	return result, nil
}

func writeScan(cmd *cobra.Command, flags scanFlags, result report.Scan) error {
	switch flags.format.value {
	case jsonFormat:
		return result.WriteJSON(cmd.OutOrStdout())
	case markdownFormat:
		return result.WriteMarkdown(cmd.OutOrStdout())
	case htmlFormat:
		return sink.WriteScanPage(cmd.OutOrStdout(), result)
	case junitFormat:
		return result.WriteJUnit(cmd.OutOrStdout(), cmp.Or(flags.failOn.value, auditsiftv1.SeverityWarning))
	}
	page := newText()
	if flags.details {
		page.Scan(result)
	} else {
		page.Brief(result)
	}
	return page.Flush(cmd.OutOrStdout())
}
