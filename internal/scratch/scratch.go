// Package scratch makes temporary files that leave nothing behind.
package scratch

import (
	"fmt"
	"os"
)

// File is a temporary file that is gone once it is closed.
type File struct {
	*os.File
	named bool
}

// Create unlinks the file at once where the system allows it, so that even a
// killed process leaves no log data on disk.
func Create() (*File, error) {
	file, err := os.CreateTemp("", "auditsift-*")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary file (set TMPDIR to a writable folder): %w", err)
	}
	return &File{file, os.Remove(file.Name()) != nil}, nil
}

// Close frees the file's space.
func (f *File) Close() error {
	err := f.File.Close()
	if f.named {
		return os.Remove(f.Name())
	}
	return err
}
