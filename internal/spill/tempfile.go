package spill

import (
	"fmt"
	"os"
)

// TempFile is a temporary file that is gone once it is closed.
type TempFile struct {
	*os.File
	named bool
}

// CreateTempFile unlinks the file at once where the system allows it, so that even a
// killed process leaves no log data on disk.
func CreateTempFile() (*TempFile, error) {
	file, err := os.CreateTemp("", "auditsift-*")
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary file (set TMPDIR to a writable folder): %w", err)
	}
	return &TempFile{file, os.Remove(file.Name()) != nil}, nil
}

// Close frees the file's space.
func (f *TempFile) Close() error {
	err := f.File.Close()
	if f.named {
		return os.Remove(f.Name())
	}
	return err
}
