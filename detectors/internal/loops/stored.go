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

// loopsByKey is stored as base64 of S2 of packedForm and then each loop. What a loop
// keeps packed is stored as it is, so a change to any of that takes a new form.
type loopsByKey map[uint64]*Loop

const packedForm = 1

var packingRoom = sync.Pool{New: func() any { return new([2][]byte) }}

func (l loopsByKey) MarshalText() ([]byte, error) {
	room, _ := packingRoom.Get().(*[2][]byte)
	defer packingRoom.Put(room)
	room[0] = pack.Uint(room[0][:0], packedForm)
	for _, key := range slices.Sorted(maps.Keys(l)) {
		room[0] = l[key].append(room[0])
	}
	room[1] = s2.Encode(room[1], room[0])
	return base64.StdEncoding.AppendEncode(nil, room[1]), nil
}

func (l *loopsByKey) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return l.unmarshalSpelled(data)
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
	if form := from.Uint(); form != packedForm {
		return fmt.Errorf("its loops have form %d, and this release reads %d; upgrade auditsift", form, packedForm)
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

func appendList[T any](out []byte, list []T, appendOne func([]byte, T) []byte) []byte {
	out = pack.Uint(out, uint64(len(list)))
	for _, each := range list {
		out = appendOne(out, each)
	}
	return out
}

func readList[T any](from *reader, readOne func(*reader) T) (list []T) {
	for left := from.Uint(); left > 0 && !from.Short; left-- {
		list = append(list, readOne(from))
	}
	return list
}

func appendHash(out []byte, hash uint32) []byte { return pack.Uint(out, uint64(hash)) }
func readHash(from *reader) uint32              { return uint32(from.Uint()) }
func readString(from *reader) string            { return string(from.Text()) }

func (l *Loop) append(out []byte) []byte {
	out = pack.Text(pack.Uint(pack.Uint(out, l.Key), l.Group), l.names)
	for _, number := range [...]int64{int64(l.Kind), int64(l.Pattern), int64(l.earlier), l.Count, l.Peak, l.last, int64(l.minutes.count), int64(l.minutes.usual)} {
		out = pack.Int(out, number)
	}
	out = pack.Text(pack.Text(pack.Text(out, l.minutes.packed), string(l.older)), []byte(l.samples))
	out = appendList(appendList(out, l.Breaks, pack.Int), l.Instances, appendHash)
	if out = pack.Bool(pack.Bool(pack.Bool(out, l.Excuses), l.Lossy), l.notes != nil); l.notes == nil {
		return out
	}
	out = appendList(appendList(pack.Text(out, l.notes.Proved), l.notes.Variants, appendHash), l.notes.Callers, pack.Text)
	return appendList(out, l.notes.Details, func(out []byte, d Detail) []byte { return pack.Text(pack.Int(out, d.Time), d.Text) })
}

func readLoop(from *reader) *Loop {
	l := &Loop{Subject: Subject{Key: from.Uint(), Group: from.Uint(), names: readString(from)}}
	l.Kind, l.Pattern, l.earlier = auditsiftv1.ComponentKind(from.Int()), uint16(from.Int()), uint8(from.Int())
	l.Count, l.Peak, l.last, l.minutes.count, l.minutes.usual = from.Int(), from.Int(), from.Int(), int32(from.Int()), uint32(from.Int())
	l.minutes.packed, l.older, l.samples = slices.Clone(from.Text()), packedHistogram(from.Text()), slices.Clone(from.Text())
	l.Breaks, l.Instances = readList(from, (*reader).Int), readList(from, readHash)
	if l.Excuses, l.Lossy = from.Bool(), from.Bool(); from.Bool() {
		l.notes = &Notes{Proved: readString(from), Variants: readList(from, readHash), Callers: readList(from, readString)}
		l.notes.Details = readList(from, func(from *reader) Detail { return Detail{from.Int(), readString(from)} })
	}
	return l
}
