package engine

import (
	"slices"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/detectors/internal/shape"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Batch is a batch of events together with the work that all detectors share. Several
// detectors can observe one Batch at the same time.
type Batch struct {
	*auditsiftv1.Batch
	// periods are the stretches of time that the events cover.
	periods clock
	// requests holds the number of counted requests in each minute.
	requests []loops.Bucket
	facts    *shape.Batch
	noCopies bool
}

// Prepare does the work on a batch that all detectors share. It changes the batch in place:
// it drops invalid events, and folds the namespaces in component names. Set noCopies
// if the driver never passes one event twice.
func (e *Engine) Prepare(batch *auditsiftv1.Batch, noCopies bool) Batch {
	batch.Events = slices.DeleteFunc(batch.Events, isInvalid)
	prepared := Batch{Batch: batch, facts: shape.NewBatch(batch.Events, noCopies), noCopies: noCopies}
	for _, event := range batch.Events {
		e.folder.Fold(event.Request)
		if event.Log != nil {
			e.folder.FoldLine(event.Log)
		}
		if event.Request.GetCounted() {
			prepared.requests = loops.CountByMinute(prepared.requests, event.TimeMicros)
		}
		if event.TimeMicros != 0 && !event.Log.GetYearIsGuessed() {
			prepared.periods = prepared.periods.with(period{First: event.TimeMicros, Last: event.TimeMicros, Events: 1})
		}
	}
	return prepared
}

// isInvalid reports whether an event breaks what ingest guarantees and detectors rely on.
// Any program can publish a batch, so the engine has to check.
func isInvalid(event *detectors.Event) bool {
	// lastMicros is the end of the year 9999, the last that RFC 3339 can write.
	const lastMicros = 253402300799_999999
	isRequest, isLine := event.Request != nil, event.Log != nil
	if isRequest == isLine || event.TimeMicros < 0 || event.TimeMicros > lastMicros {
		return true
	}
	return isRequest && event.TimeMicros == 0
}
