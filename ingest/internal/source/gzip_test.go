package source

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestGzipMembersAreCheckedAndJoined(t *testing.T) {
	member := func(text string) []byte {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		writer.Name = "audit.log"
		_, err := io.WriteString(writer, text)
		expect.OK(t, errors.Join(err, writer.Close()))
		return packed.Bytes()
	}
	changed := func(fromEnd int) []byte {
		packed := member("one")
		packed[len(packed)-fromEnd]++
		return packed
	}
	one := member("one")
	for name, each := range map[string]struct {
		packed []byte
		want   string
		err    error
	}{
		"concatenated":     {slices.Concat(one, member(""), member("two")), "onetwo", nil},
		"padded with NULs": {slices.Concat(one, make([]byte, 512)), "one", gzip.ErrHeader},
		"wrong sum":        {slices.Concat(changed(8), one), "one", gzip.ErrChecksum},
		"wrong size":       {changed(4), "one", gzip.ErrChecksum},
		"no trailer":       {one[:len(one)-8], "one", io.ErrUnexpectedEOF},
		"half a trailer":   {one[:len(one)-4], "one", io.ErrUnexpectedEOF},
		"half a header":    {slices.Concat(one, one[:5]), "one", io.ErrUnexpectedEOF},
		"rubbish after it": {slices.Concat(one, []byte("this is no member")), "one", gzip.ErrHeader},
	} {
		plain, err := openGzip(bytes.NewReader(each.packed))
		expect.OK(t, err)
		got, err := io.ReadAll(plain)
		if string(got) != each.want || !errors.Is(err, each.err) {
			t.Errorf("%s: got %q and %v", name, got, err)
		}
	}
}
