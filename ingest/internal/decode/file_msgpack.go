package decode

import (
	"bytes"
	"errors"
	"io"

	"github.com/tinylib/msgp/msgp"
)

// messagePackPair is the first byte of a MessagePack array of two items.
const messagePackPair = 0x92

// isMessagePack recognises a Fluent Bit chunk by how its first entry starts. An entry is a pair whose
// first item is a time, or is another pair of a time and metadata.
func isMessagePack(head []byte) bool {
	if len(head) < 3 || head[0] != messagePackPair {
		return false
	}
	kind := head[1]
	if kind == messagePackPair {
		kind = head[2]
	}
	// A time is an extension, a float or an unsigned integer.
	return bytes.IndexByte([]byte{0xd7, 0xc7, 0xcb, 0xce, 0xcf}, kind) >= 0
}

// decodeMessagePack converts each entry's record to JSON, and decodes that. It counts entries as lines.
// A broken entry ends the chunk, because MessagePack has no way to find the next one.
func (d *Decoder) decodeMessagePack(in *window) {
	var record bytes.Buffer
	for number := in.line; d.err == nil && len(in.peek(1)) > 0; number++ {
		entry, err := nextMessagePackEntry(in)
		record.Reset()
		if err == nil {
			entry, _ = msgp.Skip(entry[1:]) // This passes the time, which nextMessagePackEntry has checked.
			_, err = msgp.UnmarshalAsJSON(&record, entry)
		}
		switch {
		case err != nil && in.isFull():
			d.skip(TooLong, number)
		case errors.Is(err, msgp.ErrRecursion):
			d.skip(TooDeep, number)
		case err != nil:
			d.skip(Malformed, number)
		default:
			d.decodeObject(record.Bytes(), number, logTime{})
			continue
		}
		return
	}
}

// nextMessagePackEntry takes one [time, record] pair off the window.
func nextMessagePackEntry(in *window) ([]byte, error) {
	for reach := readBytes; ; reach *= 4 {
		content := in.peek(reach)
		rest, err := msgp.Skip(content)
		switch {
		case content[0] != messagePackPair:
			return nil, io.ErrUnexpectedEOF
		case err == nil:
			in.start += len(content) - len(rest)
			return content[:len(content)-len(rest)], nil
		case !errors.Is(err, msgp.ErrShortBytes) || len(content) < reach:
			return nil, err
		}
	}
}
