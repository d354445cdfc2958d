package ingest

import (
	"maps"
	"slices"
	"time"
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
	events := c.months.events
	latest, isGuess := time.Now().UTC().AddDate(0, 0, 1), len(events) == 0
	if !isGuess {
		busiest := slices.MaxFunc(slices.Sorted(maps.Keys(events)), func(a, b int64) int { return *events[a] - *events[b] })
		latest = time.UnixMicro(busiest*monthMicros).UTC().AddDate(0, 6, 15)
	}
	return c.yearless.Drain(func(key, value []byte) error {
		next, line := c.recordOf(key, value), new(unpacked)
		if _, err := c.unpack(&next, line); err != nil {
			return err
		}
		yearless := time.UnixMicro(line.TimeMicros).UTC()
		at := yearless.AddDate(latest.Year(), 0, 0)
		if at.After(latest) {
			at = yearless.AddDate(latest.Year()-1, 0, 0)
		}
		line.TimeMicros, line.Log.YearIsGuessed = max(0, at.UnixMicro()), isGuess
		c.own.Reset()
		c.own.Event(&line.Event, nil)
		return c.own.sort(next.origin, 0)
	})
}
