package source

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"fmt"
	"io"
	"regexp"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"golang.org/x/text/encoding/unicode"
)

// A wrapping is a layer with one stream inside it.
type wrapping struct {
	matches func(head []byte) bool
	open    func(io.Reader) (io.Reader, error)
}

// maxWindow is the zstd command's own default limit, and twice what xz -9 needs.
const maxWindow = 128 << 20

var bzip2Magic = regexp.MustCompile(`^BZh[1-9]1AY&SY`)

var wrappings = []wrapping{
	{startsWith("\x1f\x8b"), openGzip},
	// pzstd starts with a skippable frame.
	{startsWith("\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"), func(packed io.Reader) (io.Reader, error) {
		// With no concurrency the decoder starts no goroutine, and so needs no Close.
		return zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	}},
	{startsWith("\xfd7zXZ\x00"), func(packed io.Reader) (io.Reader, error) { return xz.NewReader(packed, maxWindow) }},
	{bzip2Magic.Match, func(packed io.Reader) (io.Reader, error) { return bzip2.NewReader(packed), nil }},
	{startsWith("\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"), func(packed io.Reader) (io.Reader, error) { return zlib.NewReader(packed) }},
	{startsWith(snappyStream), func(packed io.Reader) (io.Reader, error) { return s2.NewReader(packed), nil }},
	utf16LE, utf16BE,
}

var (
	utf16LE = utf16(unicode.LittleEndian, "\xff\xfe", 1)
	utf16BE = utf16(unicode.BigEndian, "\xfe\xff", 0)
)

func startsWith(magics ...string) func([]byte) bool {
	return func(head []byte) bool {
		for _, magic := range magics {
			if bytes.HasPrefix(head, []byte(magic)) {
				return true
			}
		}
		return false
	}
}

// utf16 is what PowerShell's > writes. Without a byte-order mark it is known by
// ASCII with a NUL in every other place.
func utf16(order unicode.Endianness, mark string, nulAt int) wrapping {
	return wrapping{
		matches: func(head []byte) bool {
			const sample = 32
			alternates := len(head) >= sample
			for i := 0; alternates && i < sample; i++ {
				alternates = (head[i] == 0) == (i%2 == nulAt)
			}
			return alternates || bytes.HasPrefix(head, []byte(mark))
		},
		open: func(wide io.Reader) (io.Reader, error) {
			return unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(wide), nil
		},
	}
}

func wrappingOf(head []byte) *wrapping {
	for i := range wrappings {
		if wrappings[i].matches(head) {
			return &wrappings[i]
		}
	}
	return nil
}

// isUTF16 reports whether a wrapped stream is text in another encoding, and not compressed.
func isUTF16(head []byte) bool {
	return utf16LE.matches(head) || utf16BE.matches(head)
}

// IsWrapped reports whether content that starts this way must be unpacked to be read.
func IsWrapped(head []byte) bool { return wrappingOf(head) != nil }

// maxSnappyBytes bounds a Snappy block, which cannot be streamed.
const maxSnappyBytes = 64 << 20

// Unsnap opens a body sent with Content-Encoding: snappy. A bare block has no
// magic number, so that header is the only way to know one. It calls beforeLarge
// before it holds a block of more than largeBytes.
func Unsnap(body io.Reader, largeBytes int, beforeLarge func()) (io.Reader, error) {
	buffered := bufio.NewReader(&stickyError{content: body})
	head, _ := buffered.Peek(len(snappyStream)) // An error comes again below.
	if string(head) == snappyStream {
		return buffered, nil
	}
	size, _ := s2.DecodedLen(head) // Decode reports a bad length.
	if size > maxSnappyBytes {
		return nil, LimitError(fmt.Sprintf("it is over the limit of %d MiB for a Snappy block", maxSnappyBytes>>20))
	}
	if size > largeBytes {
		beforeLarge()
	}
	// No encoder's block is twice as long as its content.
	packed, err := io.ReadAll(io.LimitReader(buffered, int64(2*size+64)))
	if err != nil {
		return nil, err
	}
	plain, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, fmt.Errorf("it is not Snappy, as its Content-Encoding says: %w", err)
	}
	return bytes.NewReader(plain), nil
}

const snappyStream = "\xff\x06\x00\x00sNaPpY"
