package source_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestMaxExpandedHoldsWhateverTheRatio(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(make([]byte, 3<<20))
	expect.OK(t, err)
	expect.OK(t, packer.Close())
	walker := source.Walker{MaxExpanded: 2 << 20, Visit: func(_ string, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	}}
	expect.Contains(t, walker.Stream(t.Context(), "", &packed), "decompressed size (2 MiB)")
}
