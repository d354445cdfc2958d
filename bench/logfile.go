package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// logFile is a generated log on disk.
type logFile struct {
	// paths has one file for each API server.
	paths []string
	// bytes is the total size before compression.
	bytes  int64
	events int64
	// source generated the log, and knows how many faulty requests it planted.
	source *generator
}

// logSpec says which log to generate.
type logSpec struct {
	// bodies adds request bodies, as the audit level Request does.
	bodies bool
	zipped bool
	// servers is the number of API servers, each of which writes its own file.
	servers int
	// bytes is the least total size, before compression.
	bytes int64
}

// generate writes a log to files whose names begin with stem.
func generate(stem string, seed uint64, spec logSpec) (written logFile, err error) {
	var outputs []io.Writer
	for server := range spec.servers {
		path := spec.path(stem, server)
		file, createErr := os.Create(path)
		if createErr != nil {
			return logFile{}, createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		var output io.Writer = file
		if spec.zipped {
			compressor := gzip.NewWriter(file)
			defer func() { err = errors.Join(err, compressor.Close()) }()
			output = compressor
		}
		written.paths = append(written.paths, path)
		outputs = append(outputs, output)
	}

	const chunkBytes = 1 << 20
	written.source = newGenerator(seed, spec.bodies, 1)
	chunks := make([][]byte, spec.servers)
	for written.bytes < spec.bytes {
		for len(chunks[0]) < chunkBytes {
			written.events += int64(written.source.next(chunks))
		}
		for server, chunk := range chunks {
			if _, err := outputs[server].Write(chunk); err != nil {
				return logFile{}, err
			}
			written.bytes += int64(len(chunk))
			chunks[server] = chunk[:0]
		}
	}
	return written, nil
}

// path returns the name of one API server's file.
func (spec logSpec) path(stem string, server int) string {
	if spec.servers > 1 {
		stem = fmt.Sprint(stem, "-", server)
	}
	if spec.zipped {
		return stem + ".log.gz"
	}
	return stem + ".log"
}
