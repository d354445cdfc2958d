package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/rules"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func rulesCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rules", Short: "Run the examples in YAML rule files, with rules test", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	test := &cobra.Command{
		Use: "test [PATH...]", Short: "Run the examples in rule files and folders: those named, or the config's",
		Example: "  auditsift rules test examples/rules",
		RunE: func(cmd *cobra.Command, paths []string) error {
			paths = append(paths, shared.rulePaths...)
			if len(paths) == 0 {
				paths = shared.Rules
			}
			if len(paths) == 0 {
				return errors.New("rules test needs a file or folder of rules")
			}
			all, err := loadRules(paths)
			if err != nil {
				return err
			}
			return testRules(cmd, all)
		},
	}
	rulesFlag(test, shared)
	cmd.AddCommand(test)
	return cmd
}

// testRules runs every example of every rule, and prints a line for each and a total.
// It returns errFailed if an example fails.
func testRules(cmd *cobra.Command, all []*rules.Rule) error {
	var lines []string
	var passed, failed int
	for _, rule := range all {
		if len(rule.Examples) == 0 {
			lines = append(lines, "none  "+rule.Detector.Name+" has no example")
		}
		for _, example := range rule.Examples {
			failure, err := example.Run(exampleScanner(cmd.Context(), rule.Detector))
			if err != nil {
				return err
			}
			name := rule.Detector.Name + ": " + text.SafeLine(example.Name())
			if failure == "" {
				passed++
				lines = append(lines, "ok    "+name)
				continue
			}
			failed++
			lines = append(lines, "FAIL  "+name, "      "+strings.Join(text.SafeLines(failure), "\n      "))
		}
	}
	lines = append(lines, fmt.Sprintf("%s: %s passed and %d failed.", text.Count(len(all), "rule"), text.Count(passed, "example"), failed))
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(lines, "\n")); err != nil {
		return err
	}
	if failed > 0 {
		return errFailed
	}
	return nil
}

// exampleScanner returns a function that runs a rule's detector over an example's log
// as the scan command would, with no config.
func exampleScanner(ctx context.Context, detector *detectors.Detector) rules.ScanFunc {
	return func(auditLog []byte) (findings []*detectors.Finding, blindSpots []string, err error) {
		scanner, err := runner.NewScanner([]*detectors.Detector{detector}, config.Config{})
		if err != nil {
			return nil, nil, err
		}
		recording, err := ingest.Read(ctx, []string{"-"}, ingest.Options{Cluster: "example", Stdin: bytes.NewReader(auditLog)})
		if err != nil {
			return nil, nil, err
		}
		defer recording.Close()
		err = recording.Batches(func(cluster string, batch *auditsiftv1.Batch) error {
			scanner.Add(cluster, batch)
			return nil
		})
		result := scanner.Finish()
		for _, spot := range result.BlindSpots {
			blindSpots = append(blindSpots, spot.Reason)
		}
		return result.Findings, blindSpots, err
	}
}
