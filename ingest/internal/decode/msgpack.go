package decode

import (
	"bytes"
	"errors"
	"io"

	"github.com/tinylib/msgp/msgp"
)

// isMessagePack knows a Fluent Bit chunk by how its first entry starts: a pair,
// whose first half is a time or another pair of time and metadata.
func isMessagePack(head []byte) bool {
	const pair = 0x92
	if len(head) < 3 || head[0] != pair {
		return false
	}
	kind := head[1]
	if kind == pair {
		kind = head[2]
	}
	// An extension, a float or an unsigned integer.
	return bytes.IndexByte([]byte{0xd7, 0xc7, 0xcb, 0xce, 0xcf}, kind) >= 0
}

// messagePack decodes each entry's record as the JSON that it stands for. It
// counts entries as lines. A broken one ends the chunk, which has no way to
// find the next.
func (d *Decoder) messagePack(in *window) {
	var record bytes.Buffer
	for number := in.line; d.err == nil && len(in.peek(1)) > 0; number++ {
		entry, err := nextEntry(in)
		if record.Reset(); err == nil {
			entry, _ = msgp.Skip(entry[1:]) // nextEntry has been through it.
			_, err = msgp.UnmarshalAsJSON(&record, entry)
		}
		switch {
		case err != nil && in.full():
			d.skip(TooLong, number)
		case errors.Is(err, msgp.ErrRecursion):
			d.skip(TooDeep, number)
		case err != nil:
			d.skip(Malformed, number)
		default:
			d.record(record.Bytes(), number, logTime{})
			continue
		}
		return
	}
}

// nextEntry takes one [time, record] pair off the window.
func nextEntry(in *window) ([]byte, error) {
	for reach := readBytes; ; reach *= 4 {
		content := in.peek(reach)
		rest, err := msgp.Skip(content)
		switch {
		case content[0] != 0x92:
			return nil, io.ErrUnexpectedEOF
		case err == nil:
			in.start += len(content) - len(rest)
			return content[:len(content)-len(rest)], nil
		case !errors.Is(err, msgp.ErrShortBytes) || len(content) < reach:
			return nil, err
		}
	}
}
