// Package baseline compares a scan's findings with an earlier scan's, so that a
// CI job can fail on only what is new or markedly worse. Start at [Read] and
// [Baseline.Compare].
package baseline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Baseline is the findings of an earlier scan.
type Baseline struct{ findings []*auditsiftv1.Finding }

// Read reads a baseline from a file that holds the output of scan -o json.
func Read(path string) (*Baseline, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the baseline: %w", err)
	}
	findings, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("the baseline %s %w; make one with auditsift scan -o json", path, err)
	}
	return &Baseline{findings}, nil
}

// positionInFinding matches the position in protojson's errors. That position counts from the
// start of one finding, and a user would take it for a position in the file.
var positionInFinding = regexp.MustCompile(`^proto:.*?\(line \d+:\d+\): `)

// parse returns the findings of a report. Its error completes the sentence "the baseline …".
func parse(content []byte) ([]*auditsiftv1.Finding, error) {
	var report struct {
		Findings []json.RawMessage `json:"findings"`
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	err := decoder.Decode(&report)
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("is empty, as it is when the output is redirected to the same file")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("is cut short")
	case isSyntax:
		return nil, fmt.Errorf("is not JSON (line %d: %w; %s)", 1+bytes.Count(content[:syntax.Offset], []byte("\n")), err, text.EncodingHint)
	case err != nil || report.Findings == nil:
		return nil, errors.New(`is JSON, but has no "findings" list`)
	case len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0:
		return nil, errors.New("has more after its report, as when output is appended to a file")
	}
	findings := make([]*auditsiftv1.Finding, len(report.Findings))
	for i, raw := range report.Findings {
		f, err := wire.DecodeJSON[auditsiftv1.Finding](raw)
		if err != nil {
			cause := positionInFinding.ReplaceAllString(err.Error(), "")
			return nil, fmt.Errorf("has a finding, number %d, that cannot be read (%s)", i+1, cause)
		}
		if f.Detector == "" || f.Component == "" {
			return nil, fmt.Errorf("has a finding, number %d, that lacks a detector or a component", i+1)
		}
		if finding.SeverityRank(f.Severity) == 0 {
			return nil, fmt.Errorf("has a finding, number %d, whose severity %q is not info, warning or critical", i+1, f.Severity)
		}
		finding.Identify(f, f.Cluster, f.Detector)
		findings[i] = f
	}
	return findings, nil
}
