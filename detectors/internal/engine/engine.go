// Package engine runs detectors over batches. Every driver goes through it,
// which is why scan and the pipeline give the same findings.
package engine

import (
	"fmt"
	"slices"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/detectors/internal/shape"
	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/config"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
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

// Basis is what a stored state depends on besides its version. It is empty for a
// detector with no Definition, whose state outlives a change of thresholds.
func (d Configured) Basis() string {
	basis := d.Definition
	for i := 0; i < len(d.Thresholds) && basis != ""; i++ {
		basis += " " + d.Settings.Format(d.Thresholds[i])
	}
	return basis
}

// Names are the detectors'.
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

// Batch is a batch with the work done that all detectors share.
type Batch struct {
	*auditsiftv1.Batch
	eras clock
	// requests holds the counted requests, by the minute.
	requests []loops.Bucket
	facts    *shape.Batch
	noCopies bool
}

// Prepare folds the batch's component names in place. noCopies is for a driver that never passes one event twice.
func (e *Engine) Prepare(batch *auditsiftv1.Batch, noCopies bool) Batch {
	prepared := Batch{Batch: batch, noCopies: noCopies}
	// Anyone can publish a batch, and detectors rely on what ingest guarantees.
	batch.Events = slices.DeleteFunc(batch.Events, func(event *detectors.Event) bool {
		return (event.Request == nil) == (event.Log == nil) || event.TimeMicros < 0 || event.TimeMicros > lastMicros ||
			event.Request != nil && event.TimeMicros == 0
	})
	prepared.facts = shape.NewBatch(batch.Events, noCopies)
	for _, event := range batch.Events {
		e.folder.Fold(event.Request)
		if event.Log != nil {
			e.folder.FoldLine(event.Log)
		}
		if event.Request.GetCounted() {
			prepared.requests = loops.CountByMinute(prepared.requests, event.TimeMicros)
		}
		if event.TimeMicros != 0 && !event.Log.GetYearIsGuessed() {
			prepared.eras = prepared.eras.with(era{event.TimeMicros, event.TimeMicros, 1})
		}
	}
	return prepared
}

// lastMicros ends the year 9999, as RFC 3339 does.
const lastMicros = 253402300799_999999
