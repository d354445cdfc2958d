package eventcodec_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/auditsift/auditsift/ingest/internal/eventcodec"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// filled sets every field that the schema has, so that one added to it is missed here.
func filled(suffix string) *auditsiftv1.Request {
	request := new(auditsiftv1.Request)
	message := request.ProtoReflect()
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		switch field, text := fields.Get(i), string(fields.Get(i).Name())+suffix; field.Kind() {
		case protoreflect.MessageKind:
			message.Mutable(field).Map().Set(protoreflect.ValueOf(text).MapKey(), protoreflect.ValueOf(suffix))
		case protoreflect.BoolKind:
			message.Set(field, protoreflect.ValueOf(true))
		case protoreflect.EnumKind:
			message.Set(field, protoreflect.ValueOfEnum(protoreflect.EnumNumber(i)))
		case protoreflect.Int32Kind:
			message.Set(field, protoreflect.ValueOf(int32(i)))
		case protoreflect.Int64Kind:
			message.Set(field, protoreflect.ValueOf(int64(-i)))
		case protoreflect.BytesKind:
			message.Set(field, protoreflect.ValueOf([]byte(text)))
		default:
			message.Set(field, protoreflect.ValueOf(text))
		}
	}
	return request
}

func TestEveryEventComesBackWhateverTheDictionaryHolds(t *testing.T) {
	events := []*auditsiftv1.Event{
		{TimeMicros: -5, Log: &auditsiftv1.LogLine{Message: "m"}},
		{Request: filled(strings.Repeat("long", 1000))},
		{Request: new(auditsiftv1.Request)},
	}
	// These are enough to share slots, and to fill the dictionary.
	for i := range 8000 {
		event := &auditsiftv1.Event{TimeMicros: 1e15, Request: filled(fmt.Sprintf("%080d", i))}
		events = append(events, event, event, event)
	}
	for _, dictionary := range []*eventcodec.Dictionary{nil, new(eventcodec.Dictionary)} {
		encoder := eventcodec.Encoder{Dictionary: dictionary}
		var written pack.Reader[[]byte]
		for _, event := range events {
			written.Rest = encoder.Append(written.Rest, event)
		}
		got, room := new(auditsiftv1.Event), new(auditsiftv1.Request)
		for _, want := range events {
			expect.OK(t, dictionary.Read(&written, got, room))
			if !proto.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	}
}

func TestARepeatedRequestIsShortAndAllocatesOnce(t *testing.T) {
	event := &auditsiftv1.Event{TimeMicros: 1e15, Request: filled("")}
	event.Request.Annotations, event.Request.RequestBody, event.Request.ResponseBody = nil, nil, nil
	encoder, got, room := eventcodec.Encoder{Dictionary: new(eventcodec.Dictionary)}, new(auditsiftv1.Event), new(auditsiftv1.Request)
	written := encoder.Append(nil, event)
	expect.Equal(t, "allocations", testing.AllocsPerRun(100, func() {
		written = encoder.Append(written[:0], event)
		_ = encoder.Dictionary.Read(&pack.Reader[[]byte]{Rest: written}, got, room)
	}), 1)
	expect.Equal(t, "is short", len(written) < 50, true)
	expect.Equal(t, "name", got.Request.Name, "name")
}
