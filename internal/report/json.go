package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/auditsift/auditsift/internal/report/baseline"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// jsonReport is the output of scan -o json.
type jsonReport struct {
	Findings   []json.RawMessage    `json:"findings"`
	Problems   json.RawMessage      `json:"problems"`
	Input      json.RawMessage      `json:"input"`
	BlindSpots json.RawMessage      `json:"blindSpots"`
	Clusters   json.RawMessage      `json:"clusters"`
	Notes      []string             `json:"notes,omitempty"`
	Exempted   []Exempted           `json:"exempted,omitempty"`
	Baseline   *baseline.Comparison `json:"baseline,omitempty"`
}

// WriteJSON writes the scan as JSON. Scripts and baselines depend on its form.
func (s Scan) WriteJSON(out io.Writer) error {
	findings := make([]json.RawMessage, len(s.Findings))
	for i, f := range s.Findings {
		encoded, err := s.findingJSON(f)
		if err != nil {
			return err
		}
		findings[i] = encoded
	}
	problems := make([]*auditsiftv1.Problem, len(s.Problems))
	for i, p := range s.Problems {
		problems[i] = p.Problem
	}
	return WriteJSON(out, jsonReport{
		Findings:   findings,
		Problems:   wire.MarshalJSONList(problems),
		Input:      wire.MarshalJSON(s.Input),
		BlindSpots: wire.MarshalJSONList(s.BlindSpots),
		Clusters:   wire.MarshalJSONList(s.Clusters),
		Notes:      s.Notes,
		Exempted:   s.Exempted,
		Baseline:   s.Baseline,
	})
}

// findingJSON encodes a finding. If there is a baseline, the object gets a last key, "baseline", with the verdict.
func (s Scan) findingJSON(f *auditsiftv1.Finding) (json.RawMessage, error) {
	object := wire.MarshalJSON(f)
	if s.Baseline == nil {
		return object, nil
	}
	verdict, err := json.Marshal(s.Baseline.Of(f))
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(bytes.TrimSuffix(object, []byte("}")), `,"baseline":%s}`, verdict), nil
}

// WriteJSON writes a command's result, indented.
func WriteJSON[T any](out io.Writer, result T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
