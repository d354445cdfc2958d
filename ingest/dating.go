package ingest

import (
	"maps"
	"slices"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/clusters"
	"github.com/auditsift/auditsift/internal/spill"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const monthMicros = int64(30 * 24 * time.Hour / time.Microsecond)

// months counts the dated events, which tells what year the yearless lines belong to.
type months struct {
	events map[int64]*int
	// current spares a search for each event. It counts those of the month latest.
	current *int
	latest  int64
}

func (m *months) note(micros int64) {
	if micros <= 0 {
		return
	}
	if month := micros / monthMicros; m.current == nil || month != m.latest {
		if m.events == nil {
			m.events = map[int64]*int{}
		}
		if m.events[month] == nil {
			m.events[month] = new(int)
		}
		m.current, m.latest = m.events[month], month
	}
	*m.current++
}

// dateYearless puts each such line nearest to the bulk of the dated events. With none
// it takes the latest date up to tomorrow, which allows for time zones.
func (c *collector) dateYearless() error {
	if len(c.months.events) == 0 {
		// Manifests may still give a year.
		c.months.note(c.census.LatestTime())
	}
	events := c.months.events
	latest, isGuess := time.Now().UTC().AddDate(0, 0, 1), len(events) == 0
	if !isGuess {
		busiest := slices.MaxFunc(slices.Sorted(maps.Keys(events)), func(a, b int64) int { return *events[a] - *events[b] })
		latest = time.UnixMicro(busiest*monthMicros).UTC().AddDate(0, 6, 15)
	}
	return c.redate(c.yearless, func(line *auditsiftv1.Event, origin *clusters.Origin) {
		yearless := time.UnixMicro(line.TimeMicros).UTC()
		at := yearless.AddDate(latest.Year(), 0, 0)
		if at.After(latest) {
			at = yearless.AddDate(latest.Year()-1, 0, 0)
		}
		line.TimeMicros, line.Log.YearIsGuessed = max(0, at.UnixMicro()), isGuess
		origin.NoteTime(line.TimeMicros)
	})
}

// dateStates gives the state of each object the time of its collection. The origins must have their clusters.
func (c *collector) dateStates() error {
	collectedAt := c.census.CollectedAt()
	return c.redate(c.states, func(state *auditsiftv1.Event, origin *clusters.Origin) {
		state.TimeMicros = max(collectedAt[origin.Cluster], state.Log.Object.GetChangedMicros())
	})
}

// redate moves each event of a sorter among the dated ones, once date has set its time.
func (c *collector) redate(from *spill.Sorter, date func(*auditsiftv1.Event, *clusters.Origin)) error {
	return from.Drain(func(key, value []byte) error {
		next, line := c.recordOf(key, value), new(unpacked)
		if _, err := c.unpack(&next, line); err != nil {
			return err
		}
		date(&line.Event, next.origin)
		c.own.Reset()
		c.own.Event(&line.Event, nil)
		return c.own.sort(next.origin, 0)
	})
}
