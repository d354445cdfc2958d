// Package wire has the operations on the messages of proto/auditsift/v1 that several stages
// share: their JSON form (json.go), the rules for a cluster's labels (labels.go) and the
// summing of input counts (input.go). Start at [MarshalJSON].
package wire

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// UnmarshalJSON reads proto3 JSON into a message. It ignores unknown fields, which a later release may add.
func UnmarshalJSON(data []byte, into proto.Message) error {
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, into)
}

// Message is a pointer to a generated struct.
type Message[T any] interface {
	*T
	proto.Message
}

// DecodeJSON is [UnmarshalJSON] into a new message.
func DecodeJSON[T any, M Message[T]](data []byte) (M, error) {
	message := M(new(T))
	return message, UnmarshalJSON(data, message)
}

// MarshalJSON writes fields in the order of the .proto file, and always the same
// bytes for the same message. Lists and maps are written even when empty, as
// are a message's headline counts; other zero values are left out.
//
// The output is proto3 JSON, but does not come from protojson, which quotes 64-bit
// integers and varies its spacing on purpose. Scripts need "count":3898.
func MarshalJSON(message proto.Message) json.RawMessage {
	var w jsonWriter
	w.stringEncoder = json.NewEncoder(&w.Buffer)
	w.stringEncoder.SetEscapeHTML(false)
	w.message(message.ProtoReflect())
	return w.Bytes()
}

// MarshalJSONList writes a JSON array.
func MarshalJSONList[M proto.Message](messages []M) json.RawMessage {
	items := make([][]byte, len(messages))
	for i, message := range messages {
		items[i] = MarshalJSON(message)
	}
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}

type jsonWriter struct {
	bytes.Buffer
	// stringEncoder writes to Buffer the strings that need escapes.
	stringEncoder *json.Encoder
}

func (w *jsonWriter) message(message protoreflect.Message) {
	if stamp, ok := message.Interface().(*timestamppb.Timestamp); ok {
		w.quote(stamp.AsTime().Format(time.RFC3339Nano))
		return
	}
	w.WriteByte('{')
	fields := message.Descriptor().Fields()
	written := 0
	for i := range fields.Len() {
		if field := fields.Get(i); message.Has(field) || alwaysWritten(field) {
			w.key(written, field.JSONName())
			w.field(field, message.Get(field))
			written++
		}
	}
	w.WriteByte('}')
}

func alwaysWritten(field protoreflect.FieldDescriptor) bool {
	name := field.Name()
	return field.IsList() || field.IsMap() || name == "count" || name == "events" || name == "requests"
}

func (w *jsonWriter) field(field protoreflect.FieldDescriptor, value protoreflect.Value) {
	switch {
	case field.IsMap():
		entries := map[string]protoreflect.Value{}
		for key, entry := range value.Map().Range {
			entries[key.String()] = entry
		}
		w.WriteByte('{')
		for i, key := range slices.Sorted(maps.Keys(entries)) {
			w.key(i, key)
			w.value(field.MapValue().Kind(), entries[key])
		}
		w.WriteByte('}')
	case field.IsList():
		w.WriteByte('[')
		for i := range value.List().Len() {
			w.separate(i)
			w.value(field.Kind(), value.List().Get(i))
		}
		w.WriteByte(']')
	default:
		w.value(field.Kind(), value)
	}
}

func (w *jsonWriter) value(kind protoreflect.Kind, value protoreflect.Value) {
	switch kind {
	case protoreflect.MessageKind:
		w.message(value.Message())
	case protoreflect.StringKind:
		w.quote(value.String())
	case protoreflect.BoolKind:
		w.WriteString(strconv.FormatBool(value.Bool()))
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		w.WriteString(strconv.FormatInt(value.Int(), 10))
	case protoreflect.DoubleKind:
		number, err := json.Marshal(value.Float())
		if err != nil { // JSON has no NaN or infinity, which only another publisher would send.
			number = []byte("0")
		}
		w.Write(number)
	default:
		panic("wire: no JSON message of the contract has a field of kind " + kind.String())
	}
}

func (w *jsonWriter) separate(index int) {
	if index > 0 {
		w.WriteByte(',')
	}
}

func (w *jsonWriter) key(index int, name string) {
	w.separate(index)
	w.quote(name)
	w.WriteByte(':')
}

func mayNeedEscape(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }

func (w *jsonWriter) quote(text string) {
	if !strings.ContainsFunc(text, mayNeedEscape) {
		w.WriteByte('"')
		w.WriteString(text)
		w.WriteByte('"')
		return
	}
	_ = w.stringEncoder.Encode(text) // A string into a buffer cannot fail.
	w.Truncate(w.Len() - len("\n"))
}
