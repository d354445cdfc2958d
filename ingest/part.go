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

// An event goes through the sorter as a record. Its key is a time, the event's identity,
// and a byte that puts the most detailed of its copies first. Its value starts with its place.
const (
	// identityBytes is how much of a key is the same in copies of an event.
	identityBytes = 8 + 16
	keyBytes      = identityBytes + 1
	// The place is the index of its origin, and its line.
	originBytes, lineBytes = 4, 8
)

// part makes records of some events, and counts them. Until it is joined it changes
// nothing but itself, so each core can fill one.
type part struct {
	collector *collector
	encoder   eventcodec.Encoder

	records []byte
	entries []entry
	counted clusters.Count
	// supersededSum is its share of the collector's.
	supersededSum uint64
	failures      Failures
}

// entry is what joining needs of each record.
type entry struct {
	end          int
	micros, line int64
}

func (c *collector) newPart() *part {
	return &part{collector: c, encoder: eventcodec.Encoder{Dictionary: c.dictionary}}
}

func (p *part) Reset() {
	p.records, p.entries, p.supersededSum, p.failures = p.records[:0], p.entries[:0], 0, Failures{}
	p.counted.Reset()
}

func (p *part) Superseded(hash uint64) {
	p.counted.Records++
	p.supersededSum += hash
}

func (p *part) Event(event *auditsiftv1.Event, whole []byte) {
	p.counted.Note(event)
	switch s := p.collector.selection; {
	case s == nil:
		p.records = p.encoder.Append(p.begin(event, max(0, event.TimeMicros)), event)
	case !s.keeps(event, whole, &p.failures):
		return
	case s.Summarize != nil:
		p.records = s.Summarize(p.begin(event, event.TimeMicros), event)
	default:
		if p.records = p.encoder.Append(p.begin(event, event.TimeMicros-event.Request.LatencyMicros), event); s.NeedsWhole {
			p.records = append(p.records, whole...)
		}
	}
	p.entries = append(p.entries, entry{len(p.records), event.TimeMicros, event.Line})
}

// begin appends a record's key, and room for its place.
func (p *part) begin(event *auditsiftv1.Event, micros int64) []byte {
	var head [keyBytes + originBytes + lineBytes]byte
	identity := audit.Identity(event)
	binary.BigEndian.PutUint64(head[0:], uint64(micros))
	binary.BigEndian.PutUint64(head[8:], identity.Hi)
	binary.BigEndian.PutUint64(head[16:], identity.Lo)
	head[identityBytes] = ^byte(event.Request.GetLevel())
	return append(p.records, head[:]...)
}

func (p *part) Join(from decode.Origin, firstLine int64) error {
	c := p.collector
	origin := c.census.Origin(from)
	if origin.Add(p.counted); c.selection != nil {
		c.selection.Failures.add(p.failures)
	}
	if err := c.census.CheckSize(); err != nil {
		return err
	}
	c.supersededSum += p.supersededSum
	for _, each := range p.entries {
		c.months.note(each.micros)
	}
	return p.sort(origin, firstLine)
}

// sort gives the records to the collector's sorters.
func (p *part) sort(origin *clusters.Origin, firstLine int64) error {
	start := 0
	for _, each := range p.entries {
		key, value, to := p.records[start:start+keyBytes], p.records[start+keyBytes:each.end], p.collector.dated
		binary.LittleEndian.PutUint32(value, uint32(origin.Index))
		binary.LittleEndian.PutUint64(value[originBytes:], uint64(firstLine+each.line))
		start = each.end
		if each.micros == decode.NotYetDated {
			to = p.collector.states
		} else if each.micros < 0 {
			to = p.collector.yearless
		}
		if err := to.Add(key, value); err != nil {
			return source.Fatal{Cause: err}
		}
	}
	return nil
}

// record is one that has been sorted. It is valid until the next.
type record struct {
	identity []byte
	origin   *clusters.Origin
	line     int64
	// content is an event, or its summary.
	content []byte
}

func (c *collector) recordOf(key, value []byte) record {
	return record{
		key[:identityBytes], c.census.Origins[binary.LittleEndian.Uint32(value)],
		int64(binary.LittleEndian.Uint64(value[originBytes:])), value[originBytes+lineBytes:],
	}
}

// unpacked is room for an event.
type unpacked struct {
	auditsiftv1.Event
	request auditsiftv1.Request
}

// unpack returns the record's own JSON, if that was kept.
func (c *collector) unpack(from *record, into *unpacked) (whole []byte, err error) {
	content := pack.Reader[[]byte]{Rest: from.content}
	into.Source, into.Line = from.origin.EventSource, from.line
	err = c.dictionary.Read(&content, &into.Event, &into.request)
	return content.Rest, err
}
