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
	tarBlock       = 512
)

// unpack recognises a layer by its first bytes, never by its name. seekable,
// if not nil, is the same content with random access.
func (w *Walker) unpack(ctx context.Context, name string, content io.Reader, seekable *io.SectionReader, depth int) error {
	if depth > maxNesting {
		return errTooNested
	}
	buffered := bufio.NewReader(&stickyErrorReader{content: content})
	head, _ := buffered.Peek(tarBlock) // An error comes again after the bytes before it.
	switch wrapped := codecOf(head); {
	case len(head) == tarBlock && isTarMagic(head[tarMagicOffset:]):
		return w.untar(ctx, name, buffered, depth+1)
	case wrapped != nil:
		if w.Transcoded != nil && hasUTF16Mark(head) {
			w.Transcoded(name)
		}
		plain, err := wrapped.open(buffered)
		if err != nil {
			return err
		}
		// Only a file is sure not to keep the other core waiting.
		if seekable != nil && seekable.Size() > aheadBytes {
			early := readAhead(plain)
			defer early.Close()
			plain = early
		}
		return w.unpack(ctx, name, counted{ctx, plain, w.countExpanded}, nil, depth+1)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		return w.unzip(ctx, name, buffered, seekable, depth+1)
	}
	return w.Visit(name, buffered)
}

// isTarMagic wants the NUL too, as a log can say "ustar" anywhere.
func isTarMagic(field []byte) bool {
	return bytes.HasPrefix(field, []byte("ustar\x00")) || bytes.HasPrefix(field, []byte("ustar  \x00"))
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
		if err := w.tolerateMember(ctx, member, w.unpack(ctx, member, w.sparseCounted(ctx, archive, header), nil, depth)); err != nil {
			return err
		}
	}
}

func (w *Walker) unzip(ctx context.Context, name string, content io.Reader, seekable *io.SectionReader, depth int) error {
	if seekable == nil {
		// A zip's index is at its end.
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
		if err := w.tolerateMember(ctx, member, w.zipMember(ctx, member, file, depth)); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walker) zipMember(ctx context.Context, name string, file *zip.File, depth int) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return w.unpack(ctx, name, counted{ctx, content, w.countExpanded}, nil, depth)
}

// sparseCounted counts a sparse member as expansion: its holes take no room in the archive.
func (w *Walker) sparseCounted(ctx context.Context, member io.Reader, header *tar.Header) io.Reader {
	if header.Typeflag == tar.TypeGNUSparse || header.PAXRecords["GNU.sparse.realsize"]+header.PAXRecords["GNU.sparse.size"] != "" {
		return counted{ctx, member, w.countExpanded}
	}
	return member
}

// tolerateMember gives up on the whole archive once that has expanded too far.
func (w *Walker) tolerateMember(ctx context.Context, name string, err error) error {
	if limit := w.checkExpansion(); limit != nil {
		return limit
	}
	return w.tolerate(ctx, name, err)
}

func memberName(archive, member string) string {
	if archive == "" {
		return member
	}
	return archive + "!" + member
}

// stickyErrorReader repeats a read's error. bufio reports one only once, and a peek
// would otherwise use it up.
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
