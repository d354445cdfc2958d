package source

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/zip"

	"github.com/auditsift/auditsift/internal/spill"
)

const (
	tarMagicOffset = 257
	tarBlockBytes  = 512
)

// isZip also matches an empty archive, which starts with its end record.
var isZip = startsWith("PK\x03\x04", "PK\x05\x06")

// isTar requires the NUL after the magic word too, because a log can say "ustar" anywhere.
func isTar(head []byte) bool {
	if len(head) < tarBlockBytes {
		return false
	}
	magic := head[tarMagicOffset:]
	return bytes.HasPrefix(magic, []byte("ustar\x00")) || bytes.HasPrefix(magic, []byte("ustar  \x00"))
}

// unpack takes one layer of archive or compression off content and calls itself on what is inside, until it
// reaches plain streams for Visit. It recognises a layer by its first bytes, never by its name.
// seekable, if not nil, is the same content with random access. depth counts the layers around content.
func (w *Walker) unpack(ctx context.Context, name string, content io.Reader, seekable *io.SectionReader, depth int) error {
	if depth > maxNesting {
		return errTooNested
	}
	buffered := bufio.NewReader(&stickyErrorReader{content: content})
	head, _ := buffered.Peek(tarBlockBytes) // A later read returns the error again, after the bytes before it.
	switch codec := codecOf(head); {
	case isTar(head):
		return w.untar(ctx, name, buffered, depth+1)
	case codec != nil:
		if w.Transcoded != nil && hasUTF16Mark(head) {
			w.Transcoded(name)
		}
		plain, err := codec.open(buffered)
		if err != nil {
			return err
		}
		// Only a file is read ahead. A read from a pipe or a connection could block, and Close would wait for it.
		if seekable != nil && seekable.Size() > readAheadChunkBytes {
			ahead := newReadAhead(plain)
			defer ahead.Close()
			plain = ahead
		}
		return w.unpack(ctx, name, countingReader{ctx, plain, w.countExpanded}, nil, depth+1)
	case isZip(head):
		return w.unzip(ctx, name, buffered, seekable, depth+1)
	}
	return w.Visit(name, buffered)
}

func (w *Walker) untar(ctx context.Context, name string, content io.Reader, depth int) error {
	archive := tar.NewReader(content)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// A compressed archive's checksum comes after its last member.
			_, err = io.Copy(io.Discard, content)
			return err
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		if !header.FileInfo().Mode().IsRegular() {
			continue
		}
		member := memberName(name, header.Name)
		var memberContent io.Reader = archive
		if isSparse(header) {
			// A sparse member counts as expansion, because its holes take no room in the archive.
			memberContent = countingReader{ctx, archive, w.countExpanded}
		}
		memberErr := w.unpack(ctx, member, memberContent, nil, depth)
		if err := w.tolerateMemberDamage(ctx, member, memberErr); err != nil {
			return err
		}
	}
}

func isSparse(header *tar.Header) bool {
	return header.Typeflag == tar.TypeGNUSparse ||
		header.PAXRecords["GNU.sparse.realsize"] != "" ||
		header.PAXRecords["GNU.sparse.size"] != ""
}

func (w *Walker) unzip(ctx context.Context, name string, content io.Reader, seekable *io.SectionReader, depth int) error {
	if seekable == nil {
		// A zip's index is at its end, so a stream has to be copied to a file first.
		spool, err := spill.CreateTempFile()
		if err != nil {
			return Fatal{err}
		}
		defer spool.Close()
		size, err := io.Copy(spool, content)
		if err != nil {
			return err
		}
		seekable = io.NewSectionReader(spool, 0, size)
	}
	archive, err := zip.NewReader(seekable, seekable.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	for _, file := range archive.File {
		if !file.Mode().IsRegular() {
			continue
		}
		member := memberName(name, file.Name)
		memberErr := w.unpackZipMember(ctx, member, file, depth)
		if err := w.tolerateMemberDamage(ctx, member, memberErr); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walker) unpackZipMember(ctx context.Context, name string, file *zip.File, depth int) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return w.unpack(ctx, name, countingReader{ctx, content, w.countExpanded}, nil, depth)
}

// tolerateMemberDamage is tolerateDamage for a member of an archive. It gives up on the whole
// archive once the archive has expanded past its limit.
func (w *Walker) tolerateMemberDamage(ctx context.Context, name string, err error) error {
	if limitErr := w.checkExpansion(); limitErr != nil {
		return limitErr
	}
	return w.tolerateDamage(ctx, name, err)
}

func memberName(archive, member string) string {
	if archive == "" {
		return member
	}
	return archive + "!" + member
}

// stickyErrorReader returns its first error again on every later read. bufio reports an error
// only once, so a Peek would otherwise hide the error from the reads that follow.
type stickyErrorReader struct {
	content io.Reader
	err     error
}

func (s *stickyErrorReader) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.content.Read(p)
	}
	return n, s.err
}
