// Package source opens files, folders, URLs and archives, and hands on each
// plain stream inside them. Archives are read in place: a member's name is only
// ever a label, never a path on this machine.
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
	// Damaged is told of a file inside a folder or archive that could not be
	// read to its end. The walk goes on.
	Damaged func(name string, cause error)
	// Transcoded, if set, is told of a stream that Visit will not get in the encoding that it has.
	Transcoded func(name string)
	// Progress, if set, is told of bytes as they are read, before decompression.
	Progress func(bytes int)
	// MaxExpanded, if set, bounds what one stream can expand to however large it is.
	MaxExpanded int64

	volume volume
}

// Size returns how many bytes the paths hold, or -1 if one is a stream. It
// fails on a missing path, so that a typing error shows before any long read.
func Size(paths []string) (int64, error) {
	total, known := int64(0), true
	for _, path := range paths {
		if path == "-" || isURL(path) {
			known = false
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return 0, readError(path, err)
		case info.IsDir():
			// The walk proper reports what cannot be read.
			_ = eachFile(path, func(_ string, info fs.FileInfo, err error) error {
				if err == nil {
					total += info.Size()
				}
				return nil
			})
		default:
			total += info.Size()
			known = known && info.Mode().IsRegular()
		}
	}
	if !known {
		return -1, nil
	}
	return total, nil
}

// Path walks one path. Damage to the path itself is an error, as the user asked
// for it by name.
func (w *Walker) Path(ctx context.Context, path string) error {
	if path == "-" {
		return readError("standard input", w.Stream(ctx, "stdin", w.Stdin))
	}
	if isURL(path) {
		return w.download(ctx, path)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return readError(path, w.file(ctx, path))
	}
	return readError(path, eachFile(path, func(name string, _ fs.FileInfo, err error) error {
		if err == nil {
			err = w.file(ctx, name)
		}
		return w.tolerate(ctx, name, err)
	}))
}

// Stream walks content that has no path, such as a request's body.
func (w *Walker) Stream(ctx context.Context, name string, content io.Reader) error {
	w.volume.reset()
	return bare(w.unpack(ctx, name, counted{ctx, content, w.countRead}, nil, 0))
}

// Embedded walks content that Visit found inside its own stream, such as a
// compressed record in an envelope. It counts towards that stream's limits.
func (w *Walker) Embedded(ctx context.Context, name string, content io.Reader) error {
	return bare(w.unpack(ctx, name, content, nil, 1))
}

func (w *Walker) file(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var seekable *io.SectionReader
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		seekable = io.NewSectionReader(countedAt{file, w.countRead}, 0, info.Size())
	}
	w.volume.reset()
	return w.unpack(ctx, path, counted{ctx, file, w.countRead}, seekable, 0)
}

func (w *Walker) download(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return readError("the URL", err)
	}
	// Credentials and signatures must not end up in evidence.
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

// Fatal marks an error that ends the walk wherever it happens, because it is
// not the fault of the file being read.
type Fatal struct{ Cause error }

func (f Fatal) Error() string { return f.Cause.Error() }
func (f Fatal) Unwrap() error { return f.Cause }

func (w *Walker) tolerate(ctx context.Context, name string, err error) error {
	if err == nil || ctx.Err() != nil || errors.As(err, new(Fatal)) {
		return err
	}
	w.Damaged(name, bare(err))
	return nil
}

// eachFile follows links to files, as /var/log/containers needs, but not links
// to folders below the root, which can form cycles.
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

func readError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", name, bare(err))
}

// bare drops the operation and path that the standard library puts in front of
// a cause, since the caller names the file.
func bare(err error) error {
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
