package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// logFile is a generated log.
type logFile struct {
	// paths has one for each API server.
	paths         []string
	bytes, events int64
	source        *plane
}

// recipe says which log to generate.
type recipe struct {
	bodies, zipped bool
	servers        int
	bytes          int64
}

// generate writes at least as many bytes as the recipe says, before any compression.
func generate(stem string, seed uint64, r recipe) (written logFile, err error) {
	var outputs []io.WriteCloser
	for server := range r.servers {
		path := stem + ".log"
		if r.servers > 1 {
			path = fmt.Sprint(stem, "-", server, ".log")
		}
		if r.zipped {
			path += ".gz"
		}
		var output io.WriteCloser
		if output, err = os.Create(path); err != nil {
			return logFile{}, err
		}
		defer func(file io.Closer) { err = errors.Join(err, file.Close()) }(output)
		if r.zipped {
			output = gzip.NewWriter(output)
			defer func() { err = errors.Join(err, output.Close()) }()
		}
		written.paths, outputs = append(written.paths, path), append(outputs, output)
	}
	written.source = newPlane(seed, r.bodies, 1)
	for chunks := make([][]byte, r.servers); written.bytes < r.bytes; {
		for len(chunks[0]) < 1<<20 {
			written.events += int64(written.source.next(chunks))
		}
		for server, chunk := range chunks {
			if _, err := outputs[server].Write(chunk); err != nil {
				return logFile{}, err
			}
			written.bytes, chunks[server] = written.bytes+int64(len(chunk)), chunk[:0]
		}
	}
	return written, nil
}
