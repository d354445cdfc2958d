package decode

import (
	"slices"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// transcript is an Output that keeps a line of text for everything that it receives.
type transcript struct{ lines []string }

func (t *transcript) add(words ...string) { t.lines = append(t.lines, strings.Join(words, " ")) }

func (t *transcript) Event(_ Origin, event *auditsiftv1.Event, _ []byte) error {
	if event.Request != nil {
		t.add(event.Request.Verb, event.Request.Uri)
	} else {
		t.add(event.Log.Message)
	}
	return nil
}

func (t *transcript) Describe(_ string, cluster Cluster) { t.add("cluster", cluster.Name+cluster.ID) }

func (t *transcript) Skip(_ Origin, reason string, _ int64) { t.add("skipped as", reason) }

func (t *transcript) Superseded(Origin, uint64) { t.add("superseded") }

func (t *transcript) Forms(string, Forms) {}

// newTestDecoder returns a decoder that takes the base64 in an envelope to be uncompressed.
func newTestDecoder(out Output) *Decoder {
	d := New(out, Options{})
	d.options.Unpack = d.Decode
	return d
}

// transcribe decodes a stream, and returns the lines of its transcript.
func transcribe(t *testing.T, content string) string {
	t.Helper()
	out := new(transcript)
	expect.OK(t, newTestDecoder(out).Decode("", strings.NewReader(content)))
	return strings.Join(out.lines, "\n")
}

// expectCaseForEachEntry fails unless each entry of a table is the first to match at least one case.
// firstMatches has an index into the table for each case.
func expectCaseForEachEntry(t *testing.T, table string, length int, firstMatches []int) {
	t.Helper()
	for index := range length {
		if !slices.Contains(firstMatches, index) {
			t.Errorf("entry %d of %s has no test case, or an earlier entry takes its case", index+1, table)
		}
	}
}
