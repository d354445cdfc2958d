package main

import (
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// logFile is a generated log.
type logFile struct {
	path          string
	bytes, events int64
	source        *plane
}

// stream writes at least size bytes of one cluster's log.
func stream(to io.Writer, seed uint64, bodies bool, size int64) (written logFile, err error) {
	written.source = newPlane(seed, bodies, 1)
	for chunk := []byte(nil); written.bytes < size && err == nil; {
		for chunk = chunk[:0]; len(chunk) < 1<<20; {
			var records int
			chunk, records = written.source.next(chunk)
			written.events += int64(records)
		}
		_, err = to.Write(chunk)
		written.bytes += int64(len(chunk))
	}
	return written, err
}

// generate writes a log, and the same gzipped beside it.
func generate(path string, seed uint64, bodies bool, size int64) (logFile, error) {
	plain, err := os.Create(path)
	if err != nil {
		return logFile{}, err
	}
	zipped, err := os.Create(path + ".gz")
	if err != nil {
		return logFile{}, errors.Join(err, plain.Close())
	}
	compressor := gzip.NewWriter(zipped)
	written, err := stream(io.MultiWriter(plain, compressor), seed, bodies, size)
	written.path = path
	return written, errors.Join(err, compressor.Close(), zipped.Close(), plain.Close())
}
