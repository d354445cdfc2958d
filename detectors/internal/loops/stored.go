package loops

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// loopsByKey is a table's loops. In JSON it is one string: storedFormat and then each loop
// in order of key, compressed with S2 and encoded as base64.
type loopsByKey map[uint64]*Loop

// storedFormat is the version of those bytes. What a loop keeps packed in memory is stored
// as it is, so a change to any packed layout needs a new version.
const storedFormat = 1

// marshalBuffers are the working memory of MarshalText.
type marshalBuffers struct{ packed, compressed []byte }

var marshalBufferPool = sync.Pool{New: func() any { return new(marshalBuffers) }}

// MarshalText returns the content of the JSON string.
func (l loopsByKey) MarshalText() ([]byte, error) {
	buffers, _ := marshalBufferPool.Get().(*marshalBuffers)
	defer marshalBufferPool.Put(buffers)
	buffers.packed = pack.Uint(buffers.packed[:0], storedFormat)
	for _, key := range slices.Sorted(maps.Keys(l)) {
		buffers.packed = appendLoop(buffers.packed, l[key])
	}
	buffers.compressed = s2.Encode(buffers.compressed, buffers.packed)
	return base64.StdEncoding.AppendEncode(nil, buffers.compressed), nil
}

// UnmarshalJSON reads that string, or the plain JSON that older stores hold.
func (l *loopsByKey) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return l.unmarshalLegacy(data)
	}
	var compressed []byte
	if err := json.Unmarshal(data, &compressed); err != nil {
		return err
	}
	packed, err := s2.Decode(nil, compressed)
	if err != nil {
		return err
	}
	from := reader{Rest: packed}
	if format := from.Uint(); format != storedFormat {
		return fmt.Errorf("its loops have form %d, and this release reads %d; upgrade auditsift", format, storedFormat)
	}
	for len(from.Rest) > 0 {
		loop := readLoop(&from)
		(*l)[loop.Key] = loop
	}
	if from.Short {
		return errors.New("its loops are cut short")
	}
	return nil
}

type reader = pack.Reader[[]byte]

// appendLoop writes a loop. readLoop must read the same fields in the same order.
func appendLoop(out []byte, l *Loop) []byte {
	out = pack.Uint(out, l.Key)
	out = pack.Uint(out, l.Group)
	out = pack.Text(out, l.names)
	out = pack.Int(out, int64(l.Kind))
	out = pack.Int(out, int64(l.Pattern))
	out = pack.Int(out, int64(l.minutesBeforeEviction))
	out = pack.Int(out, l.Count)
	out = pack.Int(out, l.Peak)
	out = pack.Int(out, l.last)
	out = pack.Int(out, int64(l.minutes.count))
	out = pack.Int(out, int64(l.minutes.usualSender))
	out = pack.Text(out, l.minutes.packed)
	out = pack.Text(out, string(l.older))
	out = pack.Text(out, []byte(l.samples))
	out = appendList(out, l.Breaks, pack.Int)
	out = appendList(out, l.Instances, appendHash)
	out = pack.Bool(out, l.Excuses)
	out = pack.Bool(out, l.Lossy)
	out = pack.Bool(out, l.notes != nil)
	if l.notes == nil {
		return out
	}
	out = pack.Text(out, l.notes.Proved)
	out = appendList(out, l.notes.Variants, appendHash)
	out = appendList(out, l.notes.Callers, pack.Text)
	return appendList(out, l.notes.Details, appendDetail)
}

func readLoop(from *reader) *Loop {
	l := new(Loop)
	l.Key = from.Uint()
	l.Group = from.Uint()
	l.names = readString(from)
	l.Kind = auditsiftv1.ComponentKind(from.Int())
	l.Pattern = uint16(from.Int())
	l.minutesBeforeEviction = uint8(from.Int())
	l.Count = from.Int()
	l.Peak = from.Int()
	l.last = from.Int()
	l.minutes.count = int32(from.Int())
	l.minutes.usualSender = uint32(from.Int())
	l.minutes.packed = slices.Clone(from.Text())
	l.older = packedHistogram(from.Text())
	l.samples = slices.Clone(from.Text())
	l.Breaks = readList(from, (*reader).Int)
	l.Instances = readList(from, readHash)
	l.Excuses = from.Bool()
	l.Lossy = from.Bool()
	hasNotes := from.Bool()
	if !hasNotes {
		return l
	}
	l.notes = new(Notes)
	l.notes.Proved = readString(from)
	l.notes.Variants = readList(from, readHash)
	l.notes.Callers = readList(from, readString)
	l.notes.Details = readList(from, readDetail)
	return l
}

// appendList writes a list's length, and then its items.
func appendList[T any](out []byte, list []T, appendItem func([]byte, T) []byte) []byte {
	out = pack.Uint(out, uint64(len(list)))
	for _, item := range list {
		out = appendItem(out, item)
	}
	return out
}

func readList[T any](from *reader, readItem func(*reader) T) (list []T) {
	for left := from.Uint(); left > 0 && !from.Short; left-- {
		list = append(list, readItem(from))
	}
	return list
}

func appendDetail(out []byte, d Detail) []byte {
	out = pack.Int(out, d.Time)
	return pack.Text(out, d.Text)
}

func readDetail(from *reader) (d Detail) {
	d.Time = from.Int()
	d.Text = readString(from)
	return d
}

func appendHash(out []byte, hash uint32) []byte { return pack.Uint(out, uint64(hash)) }
func readHash(from *reader) uint32              { return uint32(from.Uint()) }
func readString(from *reader) string            { return string(from.Text()) }
