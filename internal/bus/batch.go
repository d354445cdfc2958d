package bus

import (
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	// MaxMessageBytes is a broker's default limit, and the events stream's own.
	MaxMessageBytes = 1 << 20
	// MaxEventBytes bounds a batch's events before compression, which leaves room
	// for labels and headers even if nothing compresses.
	MaxEventBytes   = 900 << 10
	maxDecodedBytes = 32 << 20
	usualRatio      = 4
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

// plainRoom holds batches that are not compressed.
var plainRoom = sync.Pool{New: func() any { return new([]byte) }}

// EncodeBatch makes the message for a batch. The stream drops a second message with
// the same id, unless that is empty.
func EncodeBatch(cluster, id string, batch *auditsiftv1.Batch) (*nats.Msg, error) {
	room, _ := plainRoom.Get().(*[]byte)
	defer plainRoom.Put(room)
	size := batch.SizeVT()
	*room = slices.Grow((*room)[:0], size)[:size]
	if _, err := batch.MarshalToSizedBufferVT(*room); err != nil {
		return nil, fmt.Errorf("encoding a batch: %w", err)
	}
	message := nats.NewMsg(subject.Events(cluster))
	if id != "" {
		message.Header.Set(nats.MsgIdHdr, id)
	}
	message.Header.Set(subject.SchemaHeader, subject.Schema)
	message.Header.Set(subject.EncodingHeader, subject.EncodingZstd)
	message.Data = compressor().EncodeAll(*room, make([]byte, 0, size/usualRatio))
	return message, nil
}

// DecodeBatch is the inverse of [Encode].
func DecodeBatch(header nats.Header, data []byte) (*auditsiftv1.Batch, error) {
	if schema := header.Get(subject.SchemaHeader); schema != subject.Schema {
		return nil, fmt.Errorf("its %s header is %q, and this release reads %q", subject.SchemaHeader, schema, subject.Schema)
	}
	switch encoding := header.Get(subject.EncodingHeader); encoding {
	case "identity":
	case subject.EncodingZstd:
		room, _ := plainRoom.Get().(*[]byte)
		defer plainRoom.Put(room)
		var err error
		if data, err = decompressor().DecodeAll(data, (*room)[:0]); err != nil {
			return nil, err
		}
		*room = data
	default:
		return nil, fmt.Errorf("its %s header is %q, not zstd or identity", subject.EncodingHeader, encoding)
	}
	return unmarshal(data)
}

// UnreadableBatch stands in for a batch that [Decode] refused, so that the loss shows
// in its cluster's counts.
func UnreadableBatch() *auditsiftv1.Batch {
	return &auditsiftv1.Batch{Input: &auditsiftv1.Input{Skipped: map[string]int64{"unreadable-batch": 1}}}
}
