package bus

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protowire"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	// MaxMessageBytes is the largest message that the events stream takes. It is also a
	// broker's default limit.
	MaxMessageBytes = 1 << 20
	// MaxEventBytes bounds a batch's events before compression. It leaves room for labels
	// and headers even if nothing compresses.
	MaxEventBytes = 900 << 10
	// maxDecodedBytes bounds what a message may decompress to.
	maxDecodedBytes = 32 << 20
	// usualCompressionRatio sizes the buffer for a compressed batch.
	usualCompressionRatio = 4
)

// Neither constructor can fail: they have no stream, and their options are fixed.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20), zstd.WithEncoderLevel(zstd.SpeedFastest))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxDecodedBytes))
		return decoder
	})
)

// bufferPool holds buffers for a batch's bytes while they are not compressed.
var bufferPool = sync.Pool{New: func() any { return new([]byte) }}

// EncodeBatch makes the message for a batch: protobuf, compressed with zstd. The stream
// drops a second message with the same id, unless the id is empty.
func EncodeBatch(cluster, id string, batch *auditsiftv1.Batch) (*nats.Msg, error) {
	buffer, _ := bufferPool.Get().(*[]byte)
	defer bufferPool.Put(buffer)
	size := batch.SizeVT()
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	if _, err := batch.MarshalToSizedBufferVT(*buffer); err != nil {
		return nil, fmt.Errorf("encoding a batch: %w", err)
	}
	message := nats.NewMsg(subject.Events(cluster))
	if id != "" {
		message.Header.Set(nats.MsgIdHdr, id)
	}
	message.Header.Set(subject.SchemaHeader, subject.Schema)
	message.Header.Set(subject.EncodingHeader, subject.EncodingZstd)
	message.Data = compressor().EncodeAll(*buffer, make([]byte, 0, size/usualCompressionRatio))
	return message, nil
}

// DecodeBatch is the inverse of [EncodeBatch]. It also reads a batch that is not compressed.
func DecodeBatch(header nats.Header, data []byte) (*auditsiftv1.Batch, error) {
	if schema := header.Get(subject.SchemaHeader); schema != subject.Schema {
		return nil, fmt.Errorf("its %s header is %q, and this release reads %q", subject.SchemaHeader, schema, subject.Schema)
	}
	switch encoding := header.Get(subject.EncodingHeader); encoding {
	case "identity":
		return unmarshalBatch(data)
	case subject.EncodingZstd:
		buffer, _ := bufferPool.Get().(*[]byte)
		defer bufferPool.Put(buffer)
		decompressed, err := decompressor().DecodeAll(data, (*buffer)[:0])
		if err != nil {
			return nil, err
		}
		*buffer = decompressed
		return unmarshalBatch(decompressed)
	default:
		return nil, fmt.Errorf("its %s header is %q, not zstd or identity", subject.EncodingHeader, encoding)
	}
}

// UnreadableBatch stands in for a batch that [DecodeBatch] refused, so that the loss shows
// in its cluster's counts.
func UnreadableBatch() *auditsiftv1.Batch {
	return &auditsiftv1.Batch{Input: &auditsiftv1.Input{Skipped: map[string]int64{"unreadable-batch": 1}}}
}

var eventsFieldNumber = new(auditsiftv1.Batch).ProtoReflect().Descriptor().Fields().ByName("events").Number()

// unmarshalBatch gives the same batch as UnmarshalVT, with three allocations for most
// events in place of twenty. It copies a small event's bytes once, and all the event's
// strings point into that copy. The result shares no memory with data.
func unmarshalBatch(data []byte) (*auditsiftv1.Batch, error) {
	// A larger event has a request body, which keeping any one string would keep in memory too.
	const smallEventBytes = 1 << 10
	batch := new(auditsiftv1.Batch)
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		field := data[:length]
		data = data[length:]

		isSmallEvent := number == eventsFieldNumber && kind == protowire.BytesType && length <= smallEventBytes
		if !isSmallEvent {
			if err := batch.UnmarshalVT(field); err != nil {
				return nil, err
			}
			continue
		}
		_, _, tagLength := protowire.ConsumeTag(field)
		content, _ := protowire.ConsumeBytes(field[tagLength:])
		event := new(auditsiftv1.Event)
		if err := event.UnmarshalVTUnsafe(bytes.Clone(content)); err != nil {
			return nil, err
		}
		batch.Events = append(batch.Events, event)
	}
	return batch, nil
}
