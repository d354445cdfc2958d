package ingest_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/synth"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// oddities each make something else of a record's line.
var oddities = []func(line string) string{
	func(line string) string { return line + "\r\n" },
	func(line string) string { return line + "\n\n" },
	func(line string) string { return line + "\n" + line + "\n" },
	func(line string) string { return line },
	func(line string) string { return line[:len(line)/2] },
	func(line string) string { return line[:len(line)/2] + "\n" },
	func(line string) string { return strings.Split(line, `"user"`)[0] + "\n" },
	func(line string) string { return "{\"items\":[\n" + line + "\n]}\n" },
	func(line string) string { return "I0512 14:00:00.000000 1 a.go:1] before\n" + line + "\n  after\n" },
	func(line string) string { return strings.Replace(line, `"verb":`, `"verb": `, 1) + "\n" },
	func(line string) string { return strings.Replace(line, "ResponseComplete", "Unknown", 1) + "\n" },
	func(line string) string {
		return strings.Replace(line, "ResponseComplete", "RequestReceived", 1) + "\n"
	},
	func(line string) string {
		return strings.Replace(line, `"verb":`, `"openshift":{"cluster_id":"c"},"verb":`, 1) + "\n"
	},
	func(line string) string {
		return strings.Replace(line, `"verb":`, `"padding":"`+strings.Repeat("x", 300<<10)+`","verb":`, 1) + "\n"
	},
}

// selected describes all that comes of a log.
func selected(t *testing.T, log io.Reader, onEveryCore bool) (outcome []string) {
	t.Helper()
	selection := &ingest.Selection{
		Concurrent: onEveryCore, NeedsWhole: true,
		Keep: func(*auditsiftv1.Event, []byte) bool { return true },
		Where: func(event *auditsiftv1.Event, _ []byte) (bool, error) {
			if strings.HasSuffix(event.Request.Name, "7") {
				return false, errors.New(event.Request.Name)
			}
			return true, nil
		},
		Visit: func(event *auditsiftv1.Event, whole []byte) error {
			outcome = append(outcome, fmt.Sprint(event.Source, event.Line, event.Request.Name, event.Request.Component, len(whole)))
			return nil
		},
	}
	notes, err := ingest.Select(t.Context(), []string{"-"}, ingest.Options{Stdin: log}, selection)
	return append(outcome, fmt.Sprint(notes, err, selection.Failures))
}

func TestALogReadOnEveryCoreGivesWhatItDoesOnOne(t *testing.T) {
	plain := new(synth.Log)
	for i := range 1500 {
		plain.Call(time.Duration(i)*time.Second, synth.Call{User: fmt.Sprint("a/b", i%7), Verb: "get", Resource: "pods", Name: fmt.Sprint("p", i)})
	}
	lines := strings.Split(strings.TrimSpace(plain.String()), "\n")
	rapid.Check(t, func(r *rapid.T) {
		// Only a dense run of them is sure to put one at the end of a piece.
		oneIn, kinds := rapid.SampledFrom([]int{2, 30, 500}).Draw(r, "oneIn"), rapid.SliceOfN(rapid.IntRange(0, len(oddities)-1), 1, 3).Draw(r, "kinds")
		var log bytes.Buffer
		for i, line := range lines[rapid.IntRange(0, 20).Draw(r, "first"):] {
			if i%oneIn == oneIn-1 && log.Len() < 1<<20 {
				log.WriteString(oddities[kinds[i/oneIn%len(kinds)]](line))
			} else {
				log.WriteString(line + "\n")
			}
		}
		content, end := log.Bytes()[:log.Len()-rapid.IntRange(0, 2).Draw(r, "cut")], rapid.SampledFrom([]error{io.EOF, io.EOF, io.EOF, io.ErrUnexpectedEOF}).Draw(r, "end")
		read := func(onEveryCore bool) []string {
			return selected(t, io.MultiReader(bytes.NewReader(content), iotest.ErrReader(end)), onEveryCore)
		}
		if got, want := read(true), read(false); !slices.Equal(got, want) || errors.Is(end, io.EOF) && len(got) < len(lines)/4 {
			r.Fatalf("got %d records and %s, want %d and %s", len(got), got[len(got)-1], len(want), want[len(want)-1])
		}
	})
}
