package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/prose"
	"github.com/auditsift/auditsift/internal/wirejson"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Scan is the result of judging a recording.
type Scan struct {
	// Findings are worst first.
	Findings   []*auditsiftv1.Finding
	Input      *auditsiftv1.Input
	BlindSpots []*auditsiftv1.BlindSpot
	// Notes word what was skipped, and where.
	Notes []string
}

// WriteJSON writes the contract's report.
func (s Scan) WriteJSON(out io.Writer) error {
	return WriteJSON(out, struct {
		Findings   json.RawMessage `json:"findings"`
		Input      json.RawMessage `json:"input"`
		BlindSpots json.RawMessage `json:"blindSpots"`
		Notes      []string        `json:"notes,omitempty"`
	}{wirejson.MarshalList(s.Findings), wirejson.Marshal(s.Input), wirejson.MarshalList(s.BlindSpots), s.Notes})
}

// WriteJSON writes a command's result, indented.
func WriteJSON[T any](out io.Writer, result T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// Read words how much was read.
func Read(input *auditsiftv1.Input) string {
	var parts []string
	if input.GetEvents() > 0 {
		parts = append(parts, fmt.Sprintf("%s (%s)", prose.Count(input.Events, "audit event"), prose.Count(input.Requests, "request")))
	}
	if input.GetLogLines() > 0 || parts == nil {
		parts = append(parts, prose.Count(input.GetLogLines(), "log line"))
	}
	return strings.Join(parts, " and ")
}

func (s Scan) headline() string {
	if len(s.Findings) == 0 {
		return "No findings in " + Read(s.Input) + "."
	}
	return prose.Count(len(s.Findings), "finding") + " in " + Read(s.Input) + "."
}

// blindSpots words each blind spot once for all the detectors that have it.
func (s Scan) blindSpots() (paragraphs []string) {
	for rest := slices.Clone(s.BlindSpots); len(rest) > 0; {
		var names []string
		first := rest[0]
		rest = slices.DeleteFunc(rest, func(spot *auditsiftv1.BlindSpot) bool {
			same := spot.Reason == first.Reason && spot.Advice == first.Advice
			if same && !slices.Contains(names, spot.Detector) {
				names = append(names, spot.Detector)
			}
			return same
		})
		paragraphs = append(paragraphs, fmt.Sprintf("%s: %s. %s", strings.Join(names, ", "), first.Reason, first.Advice))
	}
	return paragraphs
}

// findingRows is a table with a row for each finding. It names clusters only if
// there are several.
func findingRows(findings []*auditsiftv1.Finding) [][]string {
	rows := [][]string{{"Severity", "Count", "Detector", "Component", "Cluster"}}
	for _, f := range findings {
		rows = append(rows, []string{f.Severity, prose.Number(f.Count), f.Detector, f.Component, f.Cluster})
	}
	if !slices.ContainsFunc(findings, func(f *auditsiftv1.Finding) bool { return f.Cluster != findings[0].Cluster }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return rows
}
