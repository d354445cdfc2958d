package inflate_test

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/auditsift/auditsift/ingest/internal/inflate"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// content has runs, far and near repeats, and bytes so rare that their codes are long.
func content(size int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	made := []byte("start")
	for len(made) < size {
		switch from := len(made) - 1 - random.IntN(min(len(made), 40_000)); random.IntN(40) {
		case 0:
			made = append(made, made[from:min(len(made), from+random.IntN(400))]...)
		case 1:
			made = append(made, bytes.Repeat(made[len(made)-1-random.IntN(3):], random.IntN(100))...)
		default:
			made = append(made, byte(8*random.ExpFloat64()))
		}
	}
	return made
}

func deflated(t testing.TB, plain []byte, level int) []byte {
	t.Helper()
	var packed bytes.Buffer
	writer, err := flate.NewWriter(&packed, level)
	expect.OK(t, err)
	_, first := writer.Write(plain[:len(plain)/2])
	flushed := writer.Flush()
	_, second := writer.Write(plain[len(plain)/2:])
	expect.OK(t, errors.Join(first, flushed, second, writer.Close()))
	return packed.Bytes()
}

var levels = []int{flate.NoCompression, flate.HuffmanOnly, flate.BestSpeed, flate.BestCompression}

// agree reads through a buffer of some size, which moves the places at which that is filled.
func agree(t *testing.T, reader *inflate.Reader, packed []byte, bufferBytes int) {
	t.Helper()
	reference := bytes.NewReader(packed)
	want, wantErr := io.ReadAll(flate.NewReader(reference))
	source := bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(packed)), bufferBytes)
	reader.Reset(source)
	got, err := io.ReadAll(reader)
	rest, _ := io.ReadAll(source)
	// The standard library gives up a few symbols before a cut.
	if (err == nil) != (wantErr == nil) || !bytes.HasPrefix(got, want) || err == nil && (len(got) != len(want) || len(rest) != reference.Len()) {
		t.Fatalf("%.200x gives %d bytes, leaves %d and ends with %v; want %d, %d and %v", packed, len(got), len(rest), err, len(want), reference.Len(), wantErr)
	}
}

func FuzzInflate(f *testing.F) {
	for _, level := range levels {
		f.Add(append(deflated(f, content(700), level), "after"...), uint8(0))
		f.Add(deflated(f, []byte("abababab"), level), uint8(200))
	}
	reader := new(inflate.Reader)
	f.Fuzz(func(t *testing.T, packed []byte, bufferBytes uint8) { agree(t, reader, packed, int(bufferBytes)) })
}

func TestLongStreamsAgree(t *testing.T) {
	plain, reader := content(600_000), new(inflate.Reader)
	for _, level := range levels {
		for _, bufferBytes := range []int{16, 4096} {
			agree(t, reader, append(deflated(t, plain, level), "trailer"...), bufferBytes)
		}
	}
}

func TestEveryCutGivesOnlyTrueBytesAndEveryFlippedBitAgrees(t *testing.T) {
	plain, reader, broken := content(600), new(inflate.Reader), errors.New("the disk failed")
	for _, level := range levels {
		packed := deflated(t, plain, level)
		for at := range packed {
			for end, want := range map[error]error{io.EOF: io.ErrUnexpectedEOF, broken: broken} {
				reader.Reset(bufio.NewReader(io.MultiReader(bytes.NewReader(packed[:at]), iotest.ErrReader(end))))
				got, err := io.ReadAll(reader)
				expect.Equal(t, fmt.Sprint("cut at ", at, " with ", err), bytes.HasPrefix(plain, got) && errors.Is(err, want), true)
			}
			for bit := range 8 {
				changed := bytes.Clone(packed)
				changed[at] ^= 1 << bit
				agree(t, reader, changed, 64)
			}
		}
	}
}
