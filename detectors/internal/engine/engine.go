// Package engine runs detectors over batches. Every driver goes through it,
// which is why scan and the pipeline give the same findings.
//
// A driver makes an [Engine], and a [DetectorState] for each of its detectors on each
// cluster. It gives each batch to [Engine.Prepare] and then to [DetectorState.Observe],
// and calls [DetectorState.Judge] for the findings. Storage and transport are the
// driver's business: this package knows nothing of NATS, files or how a report looks.
package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/config"
)

// Engine is a set of detectors with their settings. It never changes.
type Engine struct {
	Detectors []Configured
	folder    audit.NamespaceFolder
}

// Configured is a detector with its settings.
type Configured struct {
	*detectors.Detector
	Settings   detectors.Settings
	exemptions exemptions
}

// Basis returns what a stored state depends on besides its version: the detector's
// Definition and thresholds. It is empty for a detector with no Definition, whose state
// outlives a change of thresholds.
func (c Configured) Basis() string {
	if c.Definition == "" {
		return ""
	}
	parts := []string{c.Definition}
	for _, threshold := range c.Thresholds {
		parts = append(parts, c.Settings.Format(threshold))
	}
	return strings.Join(parts, " ")
}

// Names returns the names of the detectors.
func (e *Engine) Names() (names []string) {
	for _, detector := range e.Detectors {
		names = append(names, detector.Name)
	}
	return names
}

// New checks the detectors and applies the config to them.
func New(all []*detectors.Detector, settings config.Config) (*Engine, error) {
	engine := &Engine{folder: audit.NewNamespaceFolder(settings.Components.FoldNamespaces)}
	for i, detector := range all {
		if err := Check(detector); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(all[:i], func(other *detectors.Detector) bool { return other.Name == detector.Name }) {
			return nil, fmt.Errorf("two detectors are named %s", detector.Name)
		}
		thresholds, err := detector.Configure(settings.Detectors[detector.Name])
		if err != nil {
			return nil, err
		}
		engine.Detectors = append(engine.Detectors, Configured{detector, thresholds, exemptionsOf(detector.Name, settings)})
	}
	return engine, nil
}
