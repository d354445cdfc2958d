package source

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"fmt"
	"io"
	"regexp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A codec is a compression or a text encoding. Unlike an archive, it has exactly one stream inside it.
type codec struct {
	// matches reports whether a stream with these first bytes uses the codec.
	matches func(head []byte) bool
	open    func(io.Reader) (io.Reader, error)
}

var codecs = []codec{
	{startsWith("\x1f\x8b"), openGzip},
	// The second magic number is that of a skippable frame, which pzstd writes first.
	{startsWith("\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"), openZstd},
	{startsWith("\xfd7zXZ\x00"), openXZ},
	{regexp.MustCompile(`^BZh[1-9]1AY&SY`).Match, openBzip2},
	{startsWith("\x78\x01", "\x78\x5e", "\x78\x9c", "\x78\xda"), openZlib},
	{startsWith(snappyStreamMagic), openSnappyStream},
	{hasUTF16Mark, openUTF16},
}

const (
	// maxWindowBytes bounds a decompressor's history. It is the zstd command's own default limit,
	// and twice what xz -9 needs.
	maxWindowBytes = 128 << 20
	// maxSnappyBlockBytes bounds a Snappy block, which cannot be streamed and so is held whole.
	maxSnappyBlockBytes = 64 << 20

	snappyStreamMagic = "\xff\x06\x00\x00sNaPpY"
)

// hasUTF16Mark reports whether a stream starts with a UTF-16 byte order mark, as the output of PowerShell's > does.
var hasUTF16Mark = startsWith("\xff\xfe", "\xfe\xff")

func openGzip(in io.Reader) (io.Reader, error)         { return gzip.NewReader(in) }
func openXZ(in io.Reader) (io.Reader, error)           { return xz.NewReader(in, maxWindowBytes) }
func openBzip2(in io.Reader) (io.Reader, error)        { return bzip2.NewReader(in), nil }
func openZlib(in io.Reader) (io.Reader, error)         { return zlib.NewReader(in) }
func openSnappyStream(in io.Reader) (io.Reader, error) { return s2.NewReader(in), nil }

func openZstd(in io.Reader) (io.Reader, error) {
	// With no concurrency the decoder starts no goroutine, and so needs no Close.
	return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
}

func openUTF16(in io.Reader) (io.Reader, error) {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
}

func startsWith(magics ...string) func(head []byte) bool {
	return func(head []byte) bool {
		for _, magic := range magics {
			if bytes.HasPrefix(head, []byte(magic)) {
				return true
			}
		}
		return false
	}
}

// codecOf returns the codec of a stream with these first bytes, or nil if the stream has none.
func codecOf(head []byte) *codec {
	for i := range codecs {
		if codecs[i].matches(head) {
			return &codecs[i]
		}
	}
	return nil
}

// NeedsUnpacking reports whether a stream with these first bytes is compressed or is UTF-16.
func NeedsUnpacking(head []byte) bool { return codecOf(head) != nil }

// OpenSnappy opens a body that was sent with Content-Encoding: snappy. A bare Snappy block has no
// magic number, so that header is the only way to recognise a block. OpenSnappy calls beforeLarge
// before it holds a block of more than largeBytes in memory.
func OpenSnappy(body io.Reader, largeBytes int, beforeLarge func()) (io.Reader, error) {
	buffered := bufio.NewReader(&stickyErrorReader{content: body})
	head, _ := buffered.Peek(len(snappyStreamMagic)) // The next read returns the error again.
	if string(head) == snappyStreamMagic {
		// The Walker recognises the stream format by itself.
		return buffered, nil
	}
	size, _ := s2.DecodedLen(head) // Decode reports a bad length.
	if size > maxSnappyBlockBytes {
		return nil, LimitError(fmt.Sprintf("it is over the limit of %d MiB for a Snappy block", maxSnappyBlockBytes>>20))
	}
	if size > largeBytes {
		beforeLarge()
	}
	// No encoder writes a block that is twice as long as its content.
	block, err := io.ReadAll(io.LimitReader(buffered, int64(2*size+64)))
	if err != nil {
		return nil, err
	}
	plain, err := s2.Decode(nil, block)
	if err != nil {
		return nil, fmt.Errorf("it is not Snappy, as its Content-Encoding says: %w", err)
	}
	return bytes.NewReader(plain), nil
}
