package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/cmd/auditsift/internal/rules"
	"github.com/auditsift/auditsift/internal/text"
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
			if paths = append(paths, shared.rulePaths...); len(paths) == 0 {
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

func testRules(cmd *cobra.Command, all []*rules.Rule) error {
	var lines []string
	passed, failed := 0, 0
	for _, rule := range all {
		if len(rule.Examples) == 0 {
			lines = append(lines, "none  "+rule.Detector.Name+" has no example")
		}
		for _, example := range rule.Examples {
			failure, err := rule.Try(cmd.Context(), example)
			switch name := rule.Detector.Name + ": " + text.Line(example.Name); {
			case err != nil:
				return err
			case failure == "":
				lines, passed = append(lines, "ok    "+name), passed+1
			default:
				lines, failed = append(lines, "FAIL  "+name, "      "+strings.Join(text.Lines(failure), "\n      ")), failed+1
			}
		}
	}
	lines = append(lines, fmt.Sprintf("%s: %s passed and %d failed.", text.Count(len(all), "rule"), text.Count(passed, "example"), failed))
	if _, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(lines, "\n")); err != nil || failed == 0 {
		return err
	}
	return errFailed
}
