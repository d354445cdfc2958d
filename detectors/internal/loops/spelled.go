package loops

import (
	"encoding/json"
	"errors"
	"reflect"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// spelledLoop is a loop as plain JSON, which older stores hold. It is only ever read.
type spelledLoop struct {
	Key       uint64                    `json:"key"`
	Group     uint64                    `json:"group"`
	Pattern   uint16                    `json:"pattern"`
	Component string                    `json:"component"`
	Kind      auditsiftv1.ComponentKind `json:"kind"`
	Values    []string                  `json:"values"`
	Excuses   bool                      `json:"excuses"`
	Count     int64                     `json:"count"`
	Minutes   []struct {
		Bucket
		Senders []uint32  `json:"by"`
		Content [2]uint32 `json:"said"`
	} `json:"minutes"`
	Older     Histogram `json:"older"`
	Breaks    []int64   `json:"breaks"`
	Instances Sketch    `json:"instances"`
	Samples   []Sample  `json:"samples"`
	Earlier   uint8     `json:"earlier"`
	Lossy     bool      `json:"lossy"`
	Notes
}

// unmarshalSpelled reads loops by their keys, or a list of loops that have them.
func (l *loopsByKey) unmarshalSpelled(data []byte) error {
	var listed []spelledLoop
	var keyed map[uint64]spelledLoop
	var err error
	if data[0] == '[' {
		err = json.Unmarshal(data, &listed)
	} else {
		err = json.Unmarshal(data, &keyed)
	}
	for key, each := range keyed {
		each.Key = key
		listed = append(listed, each)
	}
	for i := 0; i < len(listed) && err == nil; i++ {
		if len(listed[i].Minutes) == 0 {
			return errors.New("a loop has no minutes")
		}
		(*l)[listed[i].Key] = listed[i].loop()
	}
	return err
}

func (s *spelledLoop) loop() *Loop {
	l := &Loop{
		Subject:   Subject{Key: s.Key, Group: s.Group, Kind: s.Kind, Pattern: s.Pattern, Excuses: s.Excuses},
		Instances: s.Instances, earlier: s.Earlier, Lossy: s.Lossy,
	}
	l.Name(s.Component, s.Values)
	for _, each := range s.Minutes {
		m := Minute{Bucket: each.Bucket, Content: each.Content}
		m.senderCount = copy(m.senders[:], each.Senders)
		l.add(&m)
	}
	l.Count, l.Breaks, l.older = s.Count, s.Breaks, s.Older.pack()
	for i := range s.Samples {
		l.samples = l.samples.withLatest(&s.Samples[i])
	}
	if !reflect.ValueOf(s.Notes).IsZero() {
		l.notes = new(s.Notes)
	}
	return l
}
