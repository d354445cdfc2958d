package tail

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/spill"
)

const (
	headBytes, tailBytes = 4 << 10, 256
	chunkBytes           = 2 << 20
	// stillAfter is how long a file must be unchanged before it is taken not to be
	// in the middle of a write or a copy.
	stillAfter = 3 * time.Second
)

// file is an open file. It stays open for a while after it has lost its name, as
// its writer may not have let go of it.
type file struct {
	path   string
	handle *os.File
	info   os.FileInfo
	// changedAt is when info was last seen to change.
	changedAt time.Time
	// isWanted is false for a neighbour that is read only if it is a known log.
	isWanted, isListed bool
	// isDone is set while there is nothing more to do until it changes.
	isDone bool
	cursor *cursor
	// unpacked is a compressed file's content, while that is being read.
	unpacked *spill.TempFile
	// start is where its content starts. A writer that does not append leaves NULs
	// before that after a truncation.
	start int64
}

// refresh notices a change.
func (f *file) refresh() error {
	info, err := f.handle.Stat()
	if err == nil && (info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime())) {
		f.info, f.changedAt, f.isDone = info, time.Now(), false
		f.dropUnpacked()
	}
	return err
}

func (f *file) isStill() bool { return time.Since(f.changedAt) >= stillAfter }

// hasMoreAfter reports whether the file had more when it was last looked at. A compressed one may always have.
func (f *file) hasMoreAfter(offset int64) bool { return f.unpacked != nil || offset < f.info.Size() }

func (f *file) dropUnpacked() {
	if f.unpacked != nil {
		_ = f.unpacked.Close() // It has no name, and goes with the process at the latest.
		f.unpacked = nil
	}
}

func (f *file) close() {
	f.dropUnpacked()
	_ = f.handle.Close() // It was only read.
}

// read returns fewer bytes at the end of the content.
func (f *file) read(offset, length int64) ([]byte, error) {
	content := f.handle
	if f.unpacked != nil {
		content = f.unpacked.File
	}
	info, err := content.Stat()
	if err != nil {
		return nil, err
	}
	buffer := make([]byte, max(0, min(length, info.Size()-offset)))
	n, err := content.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:n], err
}

// unpack decompresses the file if it needs that.
func (f *file) unpack(ctx context.Context) error {
	head, err := f.read(0, headBytes)
	if err != nil || f.unpacked != nil || !source.NeedsUnpacking(head) {
		return err
	}
	plain, err := spill.CreateTempFile()
	if err != nil {
		return err
	}
	walker := source.Walker{
		Visit: func(_ string, content io.Reader) error {
			_, err := io.Copy(plain, content)
			return err
		},
		Damaged: func(_ string, cause error) { err = cause },
	}
	walkErr := walker.Stream(ctx, f.path, io.NewSectionReader(f.handle, 0, f.info.Size()))
	if f.unpacked = plain; walkErr != nil || err != nil {
		f.dropUnpacked()
	}
	return errors.Join(walkErr, err)
}

func (f *file) findStart() error {
	if f.start > 0 {
		if edge, err := f.read(f.start-1, 2); err != nil || len(edge) == 2 && edge[0] == 0 && edge[1] != 0 {
			return err
		}
	}
	for f.start = 0; ; {
		block, err := f.read(f.start, 16*headBytes)
		rest := bytes.TrimLeft(block, "\x00")
		if f.start += int64(len(block) - len(rest)); err != nil || len(rest) > 0 || len(block) == 0 {
			return err
		}
	}
}

// hash reports false if the file is shorter than that.
func (f *file) hash(from, to int64) (sum uint64, ok bool) {
	content, err := f.read(from, to-from)
	return xxh3.Hash(content), err == nil && int64(len(content)) == to-from
}

func (f *file) head(noted int64) (uint64, bool) {
	return f.hash(f.start, min(noted, f.start+headBytes))
}
func (f *file) tail(noted int64) (uint64, bool) { return f.hash(max(f.start, noted-tailBytes), noted) }

func hashFirstLine(content []byte) uint64 {
	line, _, _ := bytes.Cut(content[:min(len(content), headBytes)], []byte("\n"))
	return xxh3.Hash(line)
}

func hashLineEnds(content []byte) (hashes []uint32) {
	const most = 32
	for end := 0; len(hashes) < most; {
		length := bytes.IndexByte(content[end:], '\n') + 1
		if length == 0 {
			break
		}
		end += length
		hashes = append(hashes, uint32(xxh3.Hash(content[:end])))
	}
	return hashes
}

// nextChunk returns whole lines from an offset on.
func (f *file) nextChunk(offset int64, isStill bool) ([]byte, error) {
	for reach := int64(chunkBytes); ; reach *= 2 {
		content, err := f.read(offset, reach)
		atEnd := int64(len(content)) < reach
		if whole := decode.WholeLines(content); err != nil || whole > 0 || atEnd && !isStill {
			return content[:whole], err
		}
		if atEnd {
			// The rest of a split line is not coming. A last line with no line end is
			// taken only if it is plainly whole.
			last := bytes.LastIndexByte(content, '\n') + 1
			if opening := bytes.IndexByte(content[last:], '{'); opening >= 0 && json.Valid(content[last+opening:]) {
				last = len(content)
			}
			return content[:last], nil
		}
		if reach > decode.MaxRecordBytes {
			return content[:max(bytes.LastIndexByte(content, '\n')+1, decode.MaxRecordBytes+1)], nil
		}
	}
}
