package tail_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/tail"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// world is a log with its writer, and a broker that drops a chunk it has had before.
type world struct {
	t        *testing.T
	folder   string
	patterns []string
	tailer   *tail.Tailer
	writer   *os.File
	written  []string
	chunks   map[string]bool
	received []string
}

func newWorld(t *testing.T, pattern string) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t, folder: t.TempDir(), chunks: map[string]bool{}}
	w.patterns = []string{w.path(pattern)}
	expect.OK(t, os.Mkdir(w.path("links"), 0o700))
	w.reopen(os.O_APPEND)
	w.restart()
	t.Cleanup(func() { w.tailer.Close(); w.writer.Close() })
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.folder, name) }

func (w *world) reopen(mode int) {
	w.writer.Close()
	var err error
	w.writer, err = os.OpenFile(w.path("audit.log"), os.O_WRONLY|os.O_CREATE|mode, 0o600)
	expect.OK(w.t, err)
}

func (w *world) restart() {
	if w.tailer != nil {
		w.tailer.Close()
	}
	var err error
	w.tailer, err = tail.Open(w.patterns, w.path("state/offsets.json"), slog.New(slog.DiscardHandler))
	expect.OK(w.t, err)
}

func (w *world) write(count int) {
	for range count {
		line := fmt.Sprintf(`{"n":%d,"pad":%q}`, len(w.written), strings.Repeat("x", 200))
		w.written = append(w.written, line)
		w.put(line + "\n")
	}
}

func (w *world) put(text string) {
	_, err := w.writer.WriteString(text)
	expect.OK(w.t, err)
}

func (w *world) copyTo(name string, compress bool) {
	content, err := os.ReadFile(w.path("audit.log"))
	expect.OK(w.t, err)
	if compress {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err = io.Copy(packer, bytes.NewReader(content))
		expect.OK(w.t, errors.Join(err, packer.Close()))
		content = packed.Bytes()
	}
	expect.OK(w.t, os.WriteFile(w.path(name), content, 0o600))
}

func (w *world) store(chunk tail.Chunk) error {
	if content := string(chunk.Content); !w.chunks[content] {
		w.chunks[content] = true
		w.received = append(w.received, strings.FieldsFunc(content, func(r rune) bool { return r == '\n' || r == 0 })...)
	}
	return nil
}

var errLost = errors.New("no answer")

func (w *world) poll(send func(tail.Chunk) error) bool {
	progress, err := w.tailer.Poll(w.t.Context(), send)
	if !errors.Is(err, errLost) {
		expect.OK(w.t, err)
	}
	return progress != tail.NothingSent
}

func (w *world) expectEachLineOnce() {
	w.t.Helper()
	defer func() {
		expect.Equal(w.t, "lines", slices.Sorted(slices.Values(w.received)), slices.Sorted(slices.Values(w.written)))
	}()
	expect.Eventually(w.t, "all lines have come", func() bool {
		for w.poll(w.store) {
		}
		return len(w.received) >= len(w.written)
	})
}

func TestAnyRotationOutageAndCrashSendsEachLineOnce(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWorld(t, []string{"audit.log", "audit*", "."}[seed%3]), rand.New(rand.NewPCG(seed, 0))
			mode := []int{os.O_APPEND, 0}[seed%2]
			w.reopen(mode)
			for step := range 40 {
				w.write(random.IntN(30))
				rotated := fmt.Sprint("audit.log.", step)
				switch random.IntN(8) {
				case 0:
					expect.OK(t, os.Rename(w.path("audit.log"), w.path(rotated)))
					w.write(random.IntN(3))
					w.reopen(mode)
				case 1:
					w.copyTo(rotated, false)
					if random.IntN(2) == 0 {
						w.poll(w.store)
					}
					expect.OK(t, os.Truncate(w.path("audit.log"), 0))
				case 2:
					w.copyTo(fmt.Sprintf("audit-2026-01-02T15-04-%02d.000.log.gz", step), true)
					expect.OK(t, os.Remove(w.path("audit.log")))
					w.reopen(mode)
				case 3:
					w.poll(func(chunk tail.Chunk) error { return errors.Join(w.store(chunk), errLost) })
					w.restart()
				case 4:
					w.poll(func(tail.Chunk) error { return errLost })
				case 5:
					w.restart()
				default:
					w.poll(w.store)
				}
			}
			w.expectEachLineOnce()
		})
	}
}

func TestLineReadBetweenCopyAndTruncation(t *testing.T) {
	for name, c := range map[string]struct {
		copied int
		isDown bool
	}{"a short copy is not sent again": {5, false}, "the copy is sent if the broker was down": {500, true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "audit.log")
			w.write(c.copied)
			content, err := os.ReadFile(w.path("audit.log"))
			expect.OK(t, err)
			w.write(1)
			if c.isDown {
				w.poll(func(tail.Chunk) error { return errLost })
				w.written = w.written[:c.copied]
			} else {
				w.poll(w.store)
			}
			expect.OK(t, os.WriteFile(w.path("audit.log.1"), content, 0o600))
			expect.OK(t, os.Chtimes(w.path("audit.log.1"), time.Time{}, time.Now().Add(-time.Hour)))
			expect.OK(t, os.Truncate(w.path("audit.log"), 0))
			w.patterns = []string{w.path("audit*")}
			w.restart()
			w.write(2)
			w.expectEachLineOnce()
		})
	}
}

func TestRotationWhileStopped(t *testing.T) {
	for name, c := range map[string]struct {
		pattern   string
		rotatedTo []string
	}{
		"behind a link":               {"links/*.log", []string{"audit.log.20260102-030405"}},
		"a glob that matches no more": {"*.log", []string{"audit.log.1"}},
		"the extension kept last":     {"audit.log", []string{"audit.2.log", "audit.1.log"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.pattern)
			expect.OK(t, os.Symlink("../audit.log", w.path("links/a.log")))
			w.write(30)
			w.expectEachLineOnce()
			for _, rotated := range c.rotatedTo {
				w.reopen(os.O_APPEND)
				w.write(30)
				expect.OK(t, os.Rename(w.path("audit.log"), w.path(rotated)))
			}
			w.restart()
			w.expectEachLineOnce()
		})
	}
}

func TestLinesAreSentWhole(t *testing.T) {
	w := newWorld(t, "audit.log")
	w.written = []string{"2026-01-02T00:00:00Z stdout P a", "2026-01-02T00:00:00Z stdout F b", `{"last":"has no line end"}`}
	for _, part := range []string{"2026-01-02T00:00:00Z std", "out P a\n"} {
		w.put(part)
		expect.Equal(t, "sent a part", w.poll(w.store), false)
	}
	w.put(w.written[1] + "\n" + w.written[2])
	w.expectEachLineOnce()
}

func TestDeletedFileIsReadToItsEnd(t *testing.T) {
	w := newWorld(t, "audit.log")
	w.write(3)
	w.poll(w.store)
	expect.OK(t, os.Remove(w.path("audit.log")))
	w.poll(w.store)
	w.write(3)
	w.poll(func(chunk tail.Chunk) error {
		expect.Equal(t, "first line", chunk.FirstLine, 4)
		return w.store(chunk)
	})
	w.expectEachLineOnce()
}

func TestNeighboursAreLeftAloneAndBannersConfuseNothing(t *testing.T) {
	w := newWorld(t, "audit.log")
	for _, name := range []string{"audit.log.1", "audit-other.log"} {
		expect.OK(t, os.WriteFile(w.path(name), []byte("not asked for\n"), 0o600))
	}
	expect.OK(t, os.Chtimes(w.path("audit.log.1"), time.Time{}, time.Now().Add(-time.Hour)))
	for _, count := range []int{40, 50, 1} {
		w.written = append(w.written, "banner")
		w.put("banner\n")
		w.write(count)
		w.expectEachLineOnce()
		expect.OK(t, os.Truncate(w.path("audit.log"), 0))
	}
}

func TestUnusableOffsetsAreRefused(t *testing.T) {
	w := newWorld(t, "audit.log")
	expect.OK(t, os.WriteFile(w.path("cut"), []byte("{"), 0o600))
	expect.OK(t, os.WriteFile(w.path("newer"), []byte(`{"format":2}`), 0o600))
	for name, cause := range map[string]string{"state/offsets.json": "another auditsift", "cut": "damaged", "newer": "upgrade"} {
		_, err := tail.Open(w.patterns, w.path(name), slog.New(slog.DiscardHandler))
		expect.Contains(t, err, cause)
	}
}
