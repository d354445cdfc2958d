package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/internal/report"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func detectorsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "detectors", Short: "List the detectors", Args: cobra.NoArgs}
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		type entry struct {
			Name     string `json:"name"`
			Severity string `json:"severity"`
			Summary  string `json:"summary"`
		}
		var entries []entry
		rows := [][]string{{"Name", "Severity", "Reports"}}
		for _, detector := range builtin.All() {
			summary, _, _ := strings.Cut(detector.Doc, "\n")
			entries = append(entries, entry{detector.Name, severityOf(detector), summary})
			rows = append(rows, []string{detector.Name, severityOf(detector), summary})
		}
		if format.value == jsonFormat {
			return report.WriteJSON(cmd.OutOrStdout(), map[string][]entry{"detectors": entries})
		}
		text := newText()
		text.Table(rows)
		return text.Flush(cmd.OutOrStdout())
	}
	return cmd
}

func severityOf(detector *detectors.Detector) string {
	return cmp.Or(detector.Severity, auditsiftv1.SeverityWarning)
}

func detectorNames() (names []string) {
	for _, detector := range builtin.All() {
		names = append(names, detector.Name)
	}
	return names
}

func findDetector(name string) (*detectors.Detector, error) {
	for _, detector := range builtin.All() {
		if detector.Name == name {
			return detector, nil
		}
	}
	return nil, fmt.Errorf("there is no detector %q; auditsift detectors lists them", name)
}

func checkThreshold(detectorName, name, value string) error {
	detector, err := findDetector(detectorName)
	if err == nil && name != "" {
		_, err = detector.Configure(map[string]string{name: value})
	}
	return err
}
