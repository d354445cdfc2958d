package tail

import (
	"bytes"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// A log is recognised by hashes of the first headBytes and the last tailBytes that have been read from it.
const (
	headBytes = 4 << 10
	tailBytes = 256
)

// identify returns the cursor of the log that a file holds now, or a new cursor if the log is new.
// It returns nil for a file that is not to be read, or not yet.
func (t *Tailer) identify(f *file, isIdle bool) (*cursor, error) {
	if err := f.findStart(); err != nil {
		return nil, err
	}
	opening, err := f.read(f.start, headBytes)
	if err != nil || len(opening) == 0 {
		return nil, err
	}
	firstLine := hashFirstLine(opening)
	var best *cursor
	// mayBecomeKnown is set if the file starts like a known log, but is too short to tell and is still growing.
	mayBecomeKnown := false
	for _, known := range t.offsets.Cursors {
		if known.FirstLine != firstLine || known.Reserved <= f.start {
			continue
		}
		// A file that is shorter than what has been read of a log can be a copy of the log, finished or not.
		head, hasHead := f.hashHead(known.Reserved)
		tail, hasTail := f.hashTail(known.Reserved)
		var isSameLog bool
		if hasHead {
			isSameLog = head == known.Head && (!hasTail || tail == known.Tail)
		} else {
			isSameLog = slices.Contains(known.Opening, uint32(xxh3.Hash(opening)))
			mayBecomeKnown = !isIdle
		}
		if isSameLog && (best == nil || known.Reserved > best.Reserved) {
			best = known
		}
	}
	if best != nil {
		best.SeenAt = time.Now()
		return best, nil
	}
	if mayBecomeKnown || !f.isWanted {
		return nil, nil
	}
	return &cursor{Sent: f.start}, nil
}

// hashRange hashes the content between two offsets. It returns false if the file is too short or cannot be read.
func (f *file) hashRange(from, to int64) (sum uint64, ok bool) {
	content, err := f.read(from, to-from)
	return xxh3.Hash(content), err == nil && int64(len(content)) == to-from
}

// hashHead hashes the first bytes of the content before end.
func (f *file) hashHead(end int64) (uint64, bool) {
	return f.hashRange(f.start, min(end, f.start+headBytes))
}

// hashTail hashes the last bytes of the content before end.
func (f *file) hashTail(end int64) (uint64, bool) {
	return f.hashRange(max(f.start, end-tailBytes), end)
}

func hashFirstLine(content []byte) uint64 {
	line, _, _ := bytes.Cut(content[:min(len(content), headBytes)], []byte("\n"))
	return xxh3.Hash(line)
}

// hashLinePrefixes returns a hash of the first line, a hash of the first two lines, and so on for a few lines.
func hashLinePrefixes(content []byte) (hashes []uint32) {
	const maxLines = 32
	end := 0
	for len(hashes) < maxLines {
		length := bytes.IndexByte(content[end:], '\n') + 1
		if length == 0 {
			break
		}
		end += length
		hashes = append(hashes, uint32(xxh3.Hash(content[:end])))
	}
	return hashes
}
