package loops

import (
	"encoding/json"
	"errors"
	"reflect"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// legacyLoop is a loop in plain JSON, as stores held it before loops were packed.
// It is only ever read.
type legacyLoop struct {
	Key                   uint64                    `json:"key"`
	Group                 uint64                    `json:"group"`
	Pattern               uint16                    `json:"pattern"`
	Component             string                    `json:"component"`
	Kind                  auditsiftv1.ComponentKind `json:"kind"`
	Values                []string                  `json:"values"`
	Excuses               bool                      `json:"excuses"`
	Count                 int64                     `json:"count"`
	Minutes               []legacyMinute            `json:"minutes"`
	Older                 Histogram                 `json:"older"`
	Breaks                []int64                   `json:"breaks"`
	Instances             Sketch                    `json:"instances"`
	Samples               []Sample                  `json:"samples"`
	MinutesBeforeEviction uint8                     `json:"earlier"`
	Lossy                 bool                      `json:"lossy"`
	Notes
}

type legacyMinute struct {
	Bucket
	Senders []uint32  `json:"by"`
	Content [2]uint32 `json:"said"`
}

func (l *loopsByKey) unmarshalLegacy(data []byte) error {
	stored, err := decodeLegacyLoops(data)
	if err != nil {
		return err
	}
	for i := range stored {
		if len(stored[i].Minutes) == 0 {
			return errors.New("a loop has no minutes")
		}
		(*l)[stored[i].Key] = stored[i].toLoop()
	}
	return nil
}

// decodeLegacyLoops reads either old form: a list of loops that hold their keys, or an
// object of loops by key.
func decodeLegacyLoops(data []byte) ([]legacyLoop, error) {
	var list []legacyLoop
	if data[0] == '[' {
		err := json.Unmarshal(data, &list)
		return list, err
	}
	var byKey map[uint64]legacyLoop
	err := json.Unmarshal(data, &byKey)
	for key, loop := range byKey {
		loop.Key = key
		list = append(list, loop)
	}
	return list, err
}

func (s *legacyLoop) toLoop() *Loop {
	l := &Loop{
		Subject:               Subject{Key: s.Key, Group: s.Group, Kind: s.Kind, Pattern: s.Pattern, Excuses: s.Excuses},
		Instances:             s.Instances,
		minutesBeforeEviction: s.MinutesBeforeEviction,
		Lossy:                 s.Lossy,
	}
	l.Name(s.Component, s.Values)
	for _, each := range s.Minutes {
		m := Minute{Bucket: each.Bucket, Content: each.Content}
		m.senderCount = copy(m.senders[:], each.Senders)
		l.add(&m)
	}
	l.Count = s.Count // The stored count takes in the older requests too.
	l.Breaks = s.Breaks
	l.older = s.Older.pack()
	for i := range s.Samples {
		l.samples = l.samples.withLatest(&s.Samples[i])
	}
	if !reflect.ValueOf(s.Notes).IsZero() {
		l.notes = new(s.Notes)
	}
	return l
}
