package standalone

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/report"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// helpText is what --help prints above the flags: each detector's documentation and thresholds.
func helpText(name string, all []engine.Configured) string {
	paragraphs := []string{
		name + " runs the detectors below over auditsift's events stream, and publishes their findings.\n" +
			"Every flag also reads AUDITSIFT_<FLAG>. Exit status: 0 stopped by a signal, 2 could not do the job.",
	}
	for _, detector := range all {
		severity := cmp.Or(detector.Severity, auditsiftv1.SeverityWarning)
		paragraphs = append(paragraphs, strings.TrimSpace(fmt.Sprintf("%s (%s)\n\n%s", detector.Name, severity, detector.Doc)))
		if len(detector.Thresholds) > 0 {
			paragraphs = append(paragraphs, thresholdTable(detector))
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

func thresholdTable(detector engine.Configured) string {
	rows := [][]string{{"NAME", "DEFAULT", "MEANING"}}
	for _, threshold := range detector.Thresholds {
		rows = append(rows, []string{threshold.Name, detector.Settings.Format(threshold), threshold.Doc})
	}
	table := strings.Join(report.Align(rows), "\n  ")
	return fmt.Sprintf("Thresholds, set in the config file under detectors: %s:\n  %s", detector.Name, table)
}
