package ingest

import (
	"encoding/binary"

	"github.com/auditsift/auditsift/ingest/internal/clusters"
	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/eventcodec"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// An event goes through the sorter as a record, which has a key and a value:
//
//	key:   time (8 bytes), hash of the event's identity (16), inverted audit level (1)
//	value: index of the origin (4), line number (8), content
//
// The audit level is inverted so that the most detailed of an event's duplicates sorts first.
const (
	// identityBytes is the part of a key that is the same in all duplicates of an event.
	identityBytes = 8 + 16
	keyBytes      = identityBytes + 1
	originBytes   = 4
	lineBytes     = 8
)

// recordBuffer turns some events into records, and counts them. It is the collector's [decode.Part].
// It changes nothing but itself until Join is called, so each core can fill a buffer of its own.
type recordBuffer struct {
	collector *collector
	encoder   eventcodec.Encoder

	// records holds the records one after another, and index has an entry for each of them.
	records []byte
	index   []recordEntry
	// Join adds these three to the collector's totals.
	count         clusters.Count
	supersededSum uint64
	failures      Failures
}

// recordEntry is what Join needs to know about a record.
type recordEntry struct {
	// end is the offset in records at which the record ends.
	end int
	// micros is the event's time, and line is its line number, counted from the buffer's first line.
	micros, line int64
}

func (c *collector) newRecordBuffer() *recordBuffer {
	return &recordBuffer{collector: c, encoder: eventcodec.Encoder{Dictionary: c.dictionary}}
}

func (b *recordBuffer) Reset() {
	b.records = b.records[:0]
	b.index = b.index[:0]
	b.count.Reset()
	b.supersededSum = 0
	b.failures = Failures{}
}

func (b *recordBuffer) Superseded(hash uint64) {
	b.count.Records++
	b.supersededSum += hash
}

func (b *recordBuffer) Event(event *auditsiftv1.Event, whole []byte) {
	b.count.Add(event)
	switch selection := b.collector.selection; {
	case selection == nil:
		b.startRecord(event, max(0, event.TimeMicros))
		b.records = b.encoder.Append(b.records, event)
	case !selection.keeps(event, whole, &b.failures):
		return
	case selection.Summarize != nil:
		b.startRecord(event, event.TimeMicros)
		b.records = selection.Summarize(b.records, event)
	default:
		receivedMicros := event.TimeMicros - event.Request.LatencyMicros
		b.startRecord(event, receivedMicros)
		b.records = b.encoder.Append(b.records, event)
		if selection.NeedsWhole {
			b.records = append(b.records, whole...)
		}
	}
	b.index = append(b.index, recordEntry{end: len(b.records), micros: event.TimeMicros, line: event.Line})
}

// startRecord appends a key that sorts at sortMicros, and room for the origin and line, which addToSorters fills in.
func (b *recordBuffer) startRecord(event *auditsiftv1.Event, sortMicros int64) {
	var head [keyBytes + originBytes + lineBytes]byte
	identity := audit.Identity(event)
	binary.BigEndian.PutUint64(head[0:], uint64(sortMicros))
	binary.BigEndian.PutUint64(head[8:], identity.Hi)
	binary.BigEndian.PutUint64(head[16:], identity.Lo)
	head[identityBytes] = ^byte(event.Request.GetLevel())
	b.records = append(b.records, head[:]...)
}

// Join hands the buffer's records and counts to the collector.
func (b *recordBuffer) Join(from decode.Origin, firstLine int64) error {
	c := b.collector
	origin := c.census.Origin(from)
	origin.Add(b.count)
	if c.selection != nil {
		c.selection.Failures.add(b.failures)
	}
	if err := c.census.CheckSize(); err != nil {
		return err
	}
	c.supersededSum += b.supersededSum
	for _, entry := range b.index {
		c.months.add(entry.micros)
	}
	return b.addToSorters(origin, firstLine)
}

// addToSorters fills in each record's origin and line, and adds the record to the sorter for its kind of time.
func (b *recordBuffer) addToSorters(origin *clusters.Origin, firstLine int64) error {
	start := 0
	for _, entry := range b.index {
		key := b.records[start : start+keyBytes]
		value := b.records[start+keyBytes : entry.end]
		start = entry.end
		binary.LittleEndian.PutUint32(value, uint32(origin.Index))
		binary.LittleEndian.PutUint64(value[originBytes:], uint64(firstLine+entry.line))
		sorter := b.collector.dated
		if entry.micros == decode.NotYetDated {
			sorter = b.collector.objectStates
		} else if entry.micros < 0 {
			sorter = b.collector.yearless
		}
		if err := sorter.Add(key, value); err != nil {
			return source.Fatal{Cause: err}
		}
	}
	return nil
}

// record is a record that has come out of a sorter. Its slices are valid only until the sorter gives the next record.
type record struct {
	identity []byte
	origin   *clusters.Origin
	line     int64
	// content is an encoded event, or what [Selection.Summarize] wrote.
	content []byte
}

func (c *collector) parseRecord(key, value []byte) record {
	return record{
		identity: key[:identityBytes],
		origin:   c.census.Origins[binary.LittleEndian.Uint32(value)],
		line:     int64(binary.LittleEndian.Uint64(value[originBytes:])),
		content:  value[originBytes+lineBytes:],
	}
}

// eventStorage is the memory for an event and its request, so that the two take one allocation.
type eventStorage struct {
	auditsiftv1.Event
	request auditsiftv1.Request
}

// decodeRecord decodes a record's event. It returns the audit record's own JSON, if that was kept.
func (c *collector) decodeRecord(from *record, into *eventStorage) (whole []byte, err error) {
	into.Source = from.origin.EventSource
	into.Line = from.line
	content := pack.Reader[[]byte]{Rest: from.content}
	err = c.dictionary.Read(&content, &into.Event, &into.request)
	return content.Rest, err
}
