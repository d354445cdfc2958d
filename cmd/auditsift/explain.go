package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/text"
)

func explainCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:       "explain NAME",
		Short:     "Give a detector's rule, remedy, needs and thresholds",
		ValidArgs: builtinNames(),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) != 1 {
				return errors.New("explain needs one detector's name; auditsift detectors lists them")
			}
			known, err := shared.loadCatalogue()
			if err != nil {
				return err
			}
			detector, err := known.find(names[0])
			if err != nil {
				return err
			}
			return explainDetector(cmd, detector, shared.Detectors[detector.Name])
		},
	}
	rulesFlag(cmd, shared)
	return cmd
}

// explainDetector prints a detector's help. Its thresholds are shown with the config file's overrides applied.
func explainDetector(cmd *cobra.Command, detector *detectors.Detector, overrides map[string]string) error {
	values, err := detector.Configure(overrides)
	if err != nil {
		return err
	}
	table := []string{"None."}
	if len(detector.Thresholds) > 0 {
		rows := [][]string{{"NAME", "VALUE", "MEANING"}}
		for _, threshold := range detector.Thresholds {
			rows = append(rows, []string{threshold.Name, values.Format(threshold), threshold.Doc})
		}
		hint := "Set them with --set " + detector.Name + ".NAME=VALUE, or under detectors in the config file."
		table = append(report.Align(rows), hint)
	}
	needs := text.Wrap("It needs "+detector.Need.What+". "+detector.Need.Advice, 78)
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s (%s)\n\n%s\nNeeds\n  %s\n\nThresholds\n  %s\n",
		detector.Name, severityOf(detector), detector.Doc, strings.Join(needs, "\n  "), strings.Join(table, "\n  "))
	return err
}
