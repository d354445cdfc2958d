package bus

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func FuzzUnmarshal(f *testing.F) {
	seed, err := (&auditsiftv1.Batch{
		Labels: map[string]string{"a": "b"}, Input: &auditsiftv1.Input{Events: 2}, EndOfInput: true,
		Events: []*auditsiftv1.Event{
			{Source: "s", Request: &auditsiftv1.Request{Verb: "get", Annotations: map[string]string{"k": "v"}}},
			{Request: &auditsiftv1.Request{RequestBody: make([]byte, 2000)}}, {Log: &auditsiftv1.LogLine{Message: "m"}},
		},
	}).MarshalVT()
	expect.OK(f, err)
	f.Add(seed)
	f.Add(append(bytes.Clone(seed), seed...))
	f.Add(seed[:len(seed)-3])
	f.Fuzz(func(t *testing.T, data []byte) {
		// The generated code lets some broken tags pass, which the reference does not.
		want, reused := new(auditsiftv1.Batch), bytes.Clone(data)
		isValid := want.UnmarshalVT(data) == nil
		got, err := unmarshalBatch(reused)
		clear(reused)
		if err == nil && (!isValid || !proto.Equal(got, want)) || err != nil && isValid && proto.Unmarshal(data, want) == nil {
			t.Fatalf("got %v (%v), want %v", got, err, want)
		}
	})
}

func TestAnEventTakesThreeAllocations(t *testing.T) {
	allocations := func(events int) float64 {
		sent := new(auditsiftv1.Batch)
		for range events {
			sent.Events = append(sent.Events, &auditsiftv1.Event{Source: "file", Request: &auditsiftv1.Request{Verb: "get", Uri: "/api", Username: "user"}})
		}
		data, err := sent.MarshalVT()
		expect.OK(t, err)
		return testing.AllocsPerRun(10, func() { _, _ = unmarshalBatch(data) })
	}
	expect.Equal(t, "allocations", allocations(101)-allocations(100), 3)
}
