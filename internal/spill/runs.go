package spill

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

// A run is written in blocks. A block is a header and then whole records. The header is a number:
// twice the length of what follows, plus one if what follows is compressed.
const (
	// blockBytes is small because a merge can hold a block of every run in memory.
	blockBytes  = 32 << 10
	headerBytes = 4
)

// run is a sequence of sorted records in the temporary file, and the position up to which it has been read.
type run struct {
	// index counts the runs that were written before this run.
	index int
	// nextBlock is the offset in the file of the next unread block, and end is where the last block ends.
	nextBlock, end int64
	// key and value are the current record. Until the first block is read, key is a copy of the first
	// record's key. Runs that do not overlap, as a log's mostly do not, thus take no memory until their turn.
	key, value []byte
	keyPrefix  uint64
	// block is the current block, decompressed, and is nil until the first block is read.
	block  []byte
	unread pack.Reader[[]byte]
}

// blockWriter turns records into blocks. Its buffers are reused from one run to the next.
type blockWriter struct {
	// plain holds the records of the block that is being filled, and records counts them.
	plain   []byte
	records int
	// encoded holds finished blocks that are not yet in the file.
	encoded []byte
}

// endBlock moves the records in plain to encoded, as one block.
func (w *blockWriter) endBlock() {
	// Short records are mostly hashes and numbers, which take longer to compress than to write.
	const shortRecordBytes = 256
	if len(w.plain) <= shortRecordBytes*w.records {
		w.encoded = binary.BigEndian.AppendUint32(w.encoded, uint32(2*len(w.plain)))
		w.encoded = append(w.encoded, w.plain...)
	} else {
		// The records are compressed straight into place, and the header is then filled in before them.
		header := len(w.encoded)
		start := header + headerBytes
		w.encoded = slices.Grow(w.encoded, headerBytes+s2.MaxEncodedLen(len(w.plain)))
		compressed := s2.Encode(w.encoded[start:cap(w.encoded)], w.plain)
		w.encoded = w.encoded[:start+len(compressed)]
		binary.BigEndian.PutUint32(w.encoded[header:], uint32(2*len(compressed)+1))
	}
	w.plain = w.plain[:0]
	w.records = 0
}

// writeRun writes a buffer to the file as a run, and empties the buffer. The buffer must have at least one record.
func (s *Sorter) writeRun(from *buffer) error {
	const bytesPerWrite = 256 << 10
	defer from.reset()
	from.sort()
	first := from.spans[0]
	written := &run{index: len(s.runs), nextBlock: s.fileSize, key: bytes.Clone(from.key(first)), keyPrefix: first.keyPrefix}
	w := &s.blocks
	for i, record := range from.spans {
		isLast := i == len(from.spans)-1
		w.plain = append(w.plain, from.arena[record.start:record.end]...)
		w.records++
		if len(w.plain) >= blockBytes || isLast {
			w.endBlock()
		}
		if len(w.encoded) >= bytesPerWrite || isLast {
			if _, err := s.file.Write(w.encoded); err != nil {
				return unwritableFolderError(err)
			}
			s.fileSize += int64(len(w.encoded))
			w.encoded = w.encoded[:0]
		}
	}
	written.end = s.fileSize
	s.runs = append(s.runs, written)
	return nil
}

// advance moves to a run's next record. It returns false at the end of the run.
func (s *Sorter) advance(r *run) (bool, error) {
	if len(r.unread.Rest) == 0 {
		if r.nextBlock == r.end {
			return false, nil
		}
		if err := s.readBlock(r); err != nil {
			return false, fmt.Errorf("sorting on disk: %w", err)
		}
	}
	r.key = r.unread.Text()
	r.value = r.unread.Text()
	r.keyPrefix = keyPrefix(r.key)
	return true, nil
}

func (s *Sorter) readBlock(r *run) error {
	var encodedHeader [headerBytes]byte
	if _, err := s.file.ReadAt(encodedHeader[:], r.nextBlock); err != nil {
		return err
	}
	header := binary.BigEndian.Uint32(encodedHeader[:])
	size := int(header / 2)
	isCompressed := header%2 == 1
	start := r.nextBlock + headerBytes
	r.nextBlock = start + int64(size)
	if r.nextBlock > r.end {
		return errors.New("the temporary file is damaged")
	}
	// A block ends after the record that fills it, so it is usually a little longer than blockBytes.
	r.block = slices.Grow(r.block[:0], blockBytes+blockBytes/8)
	into := &r.block
	if isCompressed {
		// Nothing is written during a merge, so the writer's buffer is free.
		into = &s.blocks.encoded
	}
	*into = slices.Grow((*into)[:0], size)[:size]
	_, err := s.file.ReadAt(*into, start)
	if err == nil && isCompressed {
		r.block, err = s2.Decode(r.block, *into)
	}
	r.unread.Rest = r.block
	return err
}
