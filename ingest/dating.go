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

// monthCounts counts the dated events in each period of 30 days since 1970.
// The busiest period decides which year the log lines without a year belong to.
type monthCounts struct {
	counts map[int64]*int
	// lastCount is the count of lastMonth, the month of the previous event. It saves a map lookup for each event.
	lastCount *int
	lastMonth int64
}

// add counts an event's time. It ignores the time of an event that is not dated yet.
func (m *monthCounts) add(micros int64) {
	if micros <= 0 {
		return
	}
	month := micros / monthMicros
	if m.lastCount == nil || month != m.lastMonth {
		if m.counts == nil {
			m.counts = map[int64]*int{}
		}
		if m.counts[month] == nil {
			m.counts[month] = new(int)
		}
		m.lastCount = m.counts[month]
		m.lastMonth = month
	}
	*m.lastCount++
}

func (m *monthCounts) isEmpty() bool { return len(m.counts) == 0 }

// busiest returns the start of the month with the most events, or of the earliest such month. The counts must not be empty.
func (m *monthCounts) busiest() time.Time {
	months := slices.Sorted(maps.Keys(m.counts))
	month := slices.MaxFunc(months, func(a, b int64) int { return *m.counts[a] - *m.counts[b] })
	return time.UnixMicro(month * monthMicros).UTC()
}

// dateYearless gives each log line without a year the year that puts it nearest to the bulk of the dated events.
// If no event is dated, a line gets the latest date that is not after tomorrow, which allows for time zones.
func (c *collector) dateYearless() error {
	if c.months.isEmpty() {
		// A manifest may still give a year.
		c.months.add(c.census.LatestTime())
	}
	// Each line is put in the year that ends at latest.
	latest := time.Now().UTC().AddDate(0, 0, 1)
	isGuess := c.months.isEmpty()
	if !isGuess {
		latest = c.months.busiest().AddDate(0, 6, 15)
	}
	return c.moveToDated(c.yearless, func(line *auditsiftv1.Event, origin *clusters.Origin) {
		// The decoder has put the line in the year 0.
		yearless := time.UnixMicro(line.TimeMicros).UTC()
		dated := yearless.AddDate(latest.Year(), 0, 0)
		if dated.After(latest) {
			dated = yearless.AddDate(latest.Year()-1, 0, 0)
		}
		line.TimeMicros = max(0, dated.UnixMicro())
		line.Log.YearIsGuessed = isGuess
		origin.AddTime(line.TimeMicros)
	})
}

// dateObjectStates gives each object from a manifest the time at which the manifest was collected,
// or the time of the object's last change if that is later. The origins must have been assigned to their clusters.
func (c *collector) dateObjectStates() error {
	collectedAt := c.census.CollectedAt()
	return c.moveToDated(c.objectStates, func(state *auditsiftv1.Event, origin *clusters.Origin) {
		state.TimeMicros = max(collectedAt[origin.Cluster], state.Log.Object.GetChangedMicros())
	})
}

// moveToDated calls setTime on each event in a sorter, and then adds the event to the dated sorter.
func (c *collector) moveToDated(from *spill.Sorter, setTime func(*auditsiftv1.Event, *clusters.Origin)) error {
	return from.Drain(func(key, value []byte) error {
		next := c.parseRecord(key, value)
		storage := new(eventStorage)
		if _, err := c.decodeRecord(&next, storage); err != nil {
			return err
		}
		setTime(&storage.Event, next.origin)
		// The event was counted when it was read, so the buffer is not joined.
		c.single.Reset()
		c.single.Event(&storage.Event, nil)
		return c.single.addToSorters(next.origin, 0)
	})
}
