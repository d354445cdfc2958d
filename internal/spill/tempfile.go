package spill

import (
	"fmt"
	"os"
)

// TempFile is a temporary file that is gone once it is closed.
type TempFile struct {
	*os.File
	// needsRemoval is set on a system that cannot remove an open file, such as Windows.
	needsRemoval bool
}

// CreateTempFile creates a file in the system's temporary folder. It removes the file's name at once
// where the system allows that, so that even a killed process leaves no log data on disk.
func CreateTempFile() (*TempFile, error) {
	file, err := os.CreateTemp("", "auditsift-*")
	if err != nil {
		return nil, unwritableFolderError(err)
	}
	removeErr := os.Remove(file.Name())
	return &TempFile{File: file, needsRemoval: removeErr != nil}, nil
}

func unwritableFolderError(cause error) error {
	return fmt.Errorf("the temporary folder %s cannot be written; set TMPDIR (TMP on Windows) to choose another: %w", os.TempDir(), cause)
}

// Close frees the file's space.
func (f *TempFile) Close() error {
	err := f.File.Close()
	if f.needsRemoval {
		return os.Remove(f.Name())
	}
	return err
}
