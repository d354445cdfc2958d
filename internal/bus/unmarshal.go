package bus

import (
	"bytes"

	"google.golang.org/protobuf/encoding/protowire"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var eventsField = new(auditsiftv1.Batch).ProtoReflect().Descriptor().Fields().ByName("events").Number()

// unmarshal gives what UnmarshalVT would, with three allocations for most events and not twenty.
func unmarshal(data []byte) (*auditsiftv1.Batch, error) {
	batch := new(auditsiftv1.Batch)
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		// One copy serves all of an event's texts, unless keeping one of those would keep a body too.
		const small = 1 << 10
		var err error
		if number == eventsField && kind == protowire.BytesType && length <= small {
			_, _, tagLength := protowire.ConsumeTag(data)
			content, _ := protowire.ConsumeBytes(data[tagLength:])
			event := new(auditsiftv1.Event)
			batch.Events, err = append(batch.Events, event), event.UnmarshalVTUnsafe(bytes.Clone(content))
		} else {
			err = batch.UnmarshalVT(data[:length])
		}
		if data = data[length:]; err != nil {
			return nil, err
		}
	}
	return batch, nil
}
