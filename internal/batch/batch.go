// Package batch encodes and decodes the messages of the events subject.
package batch

import (
	"fmt"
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

// Encode makes the message for a batch. The stream drops a second message with
// the same id, unless that is empty.
func Encode(cluster, id string, batch *auditsiftv1.Batch) (*nats.Msg, error) {
	plain, err := batch.MarshalVT()
	if err != nil {
		return nil, fmt.Errorf("encoding a batch: %w", err)
	}
	message := nats.NewMsg(subject.Events(cluster))
	if id != "" {
		message.Header.Set(nats.MsgIdHdr, id)
	}
	message.Header.Set(subject.SchemaHeader, subject.Schema)
	message.Header.Set(subject.EncodingHeader, subject.EncodingZstd)
	message.Data = compressor().EncodeAll(plain, nil)
	return message, nil
}

// Decode is the inverse of [Encode].
func Decode(header nats.Header, data []byte) (*auditsiftv1.Batch, error) {
	if schema := header.Get(subject.SchemaHeader); schema != subject.Schema {
		return nil, fmt.Errorf("its %s header is %q, and this release reads %q", subject.SchemaHeader, schema, subject.Schema)
	}
	switch encoding := header.Get(subject.EncodingHeader); encoding {
	case "identity":
	case subject.EncodingZstd:
		var err error
		if data, err = decompressor().DecodeAll(data, nil); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("its %s header is %q, not zstd or identity", subject.EncodingHeader, encoding)
	}
	batch := new(auditsiftv1.Batch)
	return batch, batch.UnmarshalVT(data)
}

// AddInput adds more's counts to total.
func AddInput(total, more *auditsiftv1.Input) {
	total.Events += more.GetEvents()
	total.Requests += more.GetRequests()
	total.LogLines += more.GetLogLines()
	const mostReasons = 32
	for reason, count := range more.GetSkipped() {
		if total.Skipped == nil {
			total.Skipped = map[string]int64{}
		}
		if _, known := total.Skipped[reason]; !known && (len(total.Skipped) >= mostReasons || len(reason) > 63) {
			reason = "other"
		}
		total.Skipped[reason] += count
	}
}

// Unreadable stands in for a batch that [Decode] refused, so that the loss shows
// in its cluster's counts.
func Unreadable() *auditsiftv1.Batch {
	return &auditsiftv1.Batch{Input: &auditsiftv1.Input{Skipped: map[string]int64{"unreadable-batch": 1}}}
}
