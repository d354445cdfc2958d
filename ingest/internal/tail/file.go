package tail

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/spill"
)

const (
	chunkBytes = 2 << 20
	// idleAfter is how long a file must be unchanged before it is taken not to be in the middle of a write or a copy.
	idleAfter = 3 * time.Second
)

// file is an open file. It stays open for a while after it has been deleted or renamed away,
// because its writer may still be writing to it.
type file struct {
	path   string
	handle *os.File
	info   os.FileInfo
	// changedAt is when info was last seen to change.
	changedAt time.Time
	// isWanted is false for a neighbour: a file whose name resembles a followed file's name.
	// A neighbour is read only if it holds a known log.
	isWanted bool
	// isListed is set if the latest discovery found the file under some path.
	isListed bool
	// isDone is set while there is nothing more to do until the file changes.
	isDone bool
	// cursor belongs to the log that the file held when it was last looked at. It is nil if there was no such log.
	cursor *cursor
	// unpacked holds a compressed file's content while that content is being read.
	unpacked *spill.TempFile
	// start is the offset at which the content starts. After a truncation, a writer that does not
	// append leaves NULs before the content.
	start int64
}

// refresh checks whether the file has changed.
func (f *file) refresh() error {
	info, err := f.handle.Stat()
	if err != nil {
		return err
	}
	if info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime()) {
		f.info = info
		f.changedAt = time.Now()
		f.isDone = false
		f.dropUnpacked()
	}
	return nil
}

func (f *file) isIdle() bool { return time.Since(f.changedAt) >= idleAfter }

// hasMoreAfter reports whether the file had content after an offset when it was last looked at.
// It is always true of a compressed file, whose size says nothing of its content's size.
func (f *file) hasMoreAfter(offset int64) bool { return f.unpacked != nil || offset < f.info.Size() }

func (f *file) dropUnpacked() {
	if f.unpacked != nil {
		_ = f.unpacked.Close() // The temporary file has no name, and goes with the process at the latest.
		f.unpacked = nil
	}
}

func (f *file) close() {
	f.dropUnpacked()
	_ = f.handle.Close() // The file was only read.
}

// read returns length bytes of the content from an offset on, or fewer at the end of the content.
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

// unpack decompresses the file into f.unpacked, unless the file is plain or has been decompressed already.
func (f *file) unpack(ctx context.Context) error {
	head, err := f.read(0, headBytes)
	if err != nil || f.unpacked != nil || !source.NeedsUnpacking(head) {
		return err
	}
	f.unpacked, err = spill.CreateTempFile()
	if err != nil {
		return err
	}
	var damage error
	walker := source.Walker{
		Visit: func(_ string, content io.Reader) error {
			_, err := io.Copy(f.unpacked, content)
			return err
		},
		Damaged: func(_ string, cause error) { damage = cause },
	}
	walkErr := walker.Stream(ctx, f.path, io.NewSectionReader(f.handle, 0, f.info.Size()))
	if err := errors.Join(walkErr, damage); err != nil {
		f.dropUnpacked()
		return err
	}
	return nil
}

// findStart sets f.start to the offset of the first byte that is not NUL.
func (f *file) findStart() error {
	if f.start > 0 {
		edge, err := f.read(f.start-1, 2)
		isUnchanged := len(edge) == 2 && edge[0] == 0 && edge[1] != 0
		if err != nil || isUnchanged {
			return err
		}
	}
	const blockBytes = 64 << 10
	f.start = 0
	for {
		block, err := f.read(f.start, blockBytes)
		rest := bytes.TrimLeft(block, "\x00")
		f.start += int64(len(block) - len(rest))
		if err != nil || len(rest) > 0 || len(block) == 0 {
			return err
		}
	}
}

// readChunk returns about chunkBytes of whole lines from an offset on, or more if the first line is longer than that.
func (f *file) readChunk(offset int64, isIdle bool) ([]byte, error) {
	for length := int64(chunkBytes); ; length *= 2 {
		content, err := f.read(offset, length)
		atEnd := int64(len(content)) < length
		wholeBytes := decode.WholeLines(content)
		switch {
		case err != nil, wholeBytes > 0, atEnd && !isIdle:
			return content[:wholeBytes], err
		case atEnd:
			// The file is idle, so the rest of a line that the container runtime split is not coming.
			return withoutCutLine(content), nil
		case length > decode.MaxRecordBytes:
			// The chunk is long enough for the decoder to skip the line as too long.
			end := max(bytes.LastIndexByte(content, '\n')+1, decode.MaxRecordBytes+1)
			return content[:end], nil
		}
	}
}

// withoutCutLine drops a last line that has no line end, unless that line ends in valid JSON and so is plainly whole.
func withoutCutLine(content []byte) []byte {
	lastLine := bytes.LastIndexByte(content, '\n') + 1
	brace := bytes.IndexByte(content[lastLine:], '{')
	if brace >= 0 && json.Valid(content[lastLine+brace:]) {
		return content
	}
	return content[:lastLine]
}
