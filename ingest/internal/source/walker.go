// Package source opens files, folders, URLs and archives, and hands on each plain stream inside them.
// Archives are read in place: a member's name is only ever a label, never a path on the reader's machine.
//
// Start with [Walker]. archives.go takes the layers off a stream, compression.go lists the compressions
// that are recognised, and limits.go bounds how far an input can expand.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Walker visits every stream under the paths that it is given.
type Walker struct {
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Visit reads one stream that is neither compressed nor an archive.
	Visit func(name string, content io.Reader) error
	// Damaged is called for a file inside a folder or archive that could not be read to its end.
	// The walk then goes on with the next file.
	Damaged func(name string, cause error)
	// Transcoded, if set, is called for a UTF-16 stream, which Visit will get as UTF-8.
	Transcoded func(name string)
	// Progress, if set, is called with the size of each read, before decompression.
	Progress func(bytes int)
	// MaxExpanded bounds the decompressed size of one file or body, however large the input is.
	// If it is zero, only the limit on the ratio of the two sizes applies.
	MaxExpanded int64

	counts byteCounts
}

// TotalSize returns how many bytes the paths hold, or -1 if any of them is a stream of unknown size.
// It fails on a missing path, so that a typing error shows before any long read.
func TotalSize(paths []string) (int64, error) {
	var total int64
	isKnown := true
	for _, path := range paths {
		if path == "-" || isURL(path) {
			isKnown = false
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return 0, readError(path, err)
		case info.IsDir():
			total += folderSize(path)
		case info.Mode().IsRegular():
			total += info.Size()
		default:
			isKnown = false
		}
	}
	if !isKnown {
		return -1, nil
	}
	return total, nil
}

// folderSize ignores the files that cannot be read. The Walker reports those files when it reaches them.
func folderSize(path string) (total int64) {
	_ = eachFile(path, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

// Path walks a file, a folder, a URL or "-". Damage to a file that the path itself names is an error,
// because the user asked for that file by name.
func (w *Walker) Path(ctx context.Context, path string) error {
	if path == "-" {
		return readError("standard input", w.Stream(ctx, "stdin", w.Stdin))
	}
	if isURL(path) {
		return w.walkURL(ctx, path)
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readError(path, w.walkFolder(ctx, path))
	}
	return readError(path, w.walkFile(ctx, path))
}

// Stream walks content that has no path, such as a request's body.
func (w *Walker) Stream(ctx context.Context, name string, content io.Reader) error {
	w.counts.reset()
	return withoutPath(w.unpack(ctx, name, countingReader{ctx, content, w.countRead}, nil, 0))
}

// Embedded walks content that Visit found inside the stream that it is reading, such as a compressed
// record in an envelope. The content counts towards the outer stream's limits.
func (w *Walker) Embedded(ctx context.Context, name string, content io.Reader) error {
	return withoutPath(w.unpack(ctx, name, content, nil, 1))
}

func (w *Walker) walkFolder(ctx context.Context, path string) error {
	return eachFile(path, func(name string, _ fs.FileInfo, err error) error {
		if err == nil {
			err = w.walkFile(ctx, name)
		}
		return w.tolerateDamage(ctx, name, err)
	})
}

func (w *Walker) walkFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var seekable *io.SectionReader
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		seekable = io.NewSectionReader(countingReaderAt{file, w.countRead}, 0, info.Size())
	}
	w.counts.reset()
	return w.unpack(ctx, path, countingReader{ctx, file, w.countRead}, seekable, 0)
}

func (w *Walker) walkURL(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return readError("the URL", err)
	}
	// The name leaves out the URL's credentials and signature, which must not end up in evidence.
	name := (&url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}).String()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return readError(name, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return readError(name, fmt.Errorf("the server answered %s", response.Status))
	}
	return readError(name, w.Stream(ctx, name, response.Body))
}

// Fatal marks an error that is not the fault of the file being read, such as a full disk.
// It ends the whole walk, even from inside a folder or an archive.
type Fatal struct{ Cause error }

func (f Fatal) Error() string { return f.Cause.Error() }
func (f Fatal) Unwrap() error { return f.Cause }

// tolerateDamage passes the error from reading a file to Damaged, and returns nil so that the walk
// goes on. It returns the error instead if the error is [Fatal] or the context has ended.
func (w *Walker) tolerateDamage(ctx context.Context, name string, err error) error {
	if err == nil || ctx.Err() != nil || errors.As(err, new(Fatal)) {
		return err
	}
	w.Damaged(name, withoutPath(err))
	return nil
}

// eachFile visits the regular files under root. It follows links to files, as /var/log/containers
// needs, but not links to folders below the root, which can form cycles.
func eachFile(root string, visit func(name string, info fs.FileInfo, err error) error) error {
	return filepath.WalkDir(root+string(filepath.Separator), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return visit(name, nil, err)
		}
		if entry.IsDir() {
			return nil
		}
		info, err := os.Stat(name)
		if err == nil && !info.Mode().IsRegular() {
			return nil
		}
		return visit(name, info, err)
	})
}

func isURL(path string) bool {
	return strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://")
}

// readError puts a file's name before an error. It returns nil if err is nil.
func readError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", name, withoutPath(err))
}

// withoutPath drops the operation and path that the standard library puts in front of a cause,
// because the caller names the file. It also explains an unexpected EOF.
func withoutPath(err error) error {
	if errors.As(err, new(Fatal)) {
		return err
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("it is cut short: %w", io.ErrUnexpectedEOF)
	}
	return err
}
