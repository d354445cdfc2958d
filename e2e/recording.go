package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

// record writes a run as a fixture: LEVEL.log.gz and LEVEL.json.
func record(folder string, level auditLevel, auditLogPath string, planted []identity, private []string) error {
	whole, err := os.ReadFile(auditLogPath)
	if err != nil {
		return err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	trimmed, err := trimLog(whole, hostname, private)
	if err != nil {
		return fmt.Errorf("trimming the audit log: %w", err)
	}
	compressed, err := compress(trimmed)
	if err != nil {
		return err
	}
	expected, err := json.MarshalIndent(planted, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	stem := filepath.Join(folder, string(level))
	log.Printf("writing %d records to %s.log.gz (%d kB)", bytes.Count(trimmed, []byte("\n")), stem, len(compressed)/1000)
	return errors.Join(os.WriteFile(stem+".log.gz", compressed, 0o644), os.WriteFile(stem+".json", append(expected, '\n'), 0o644))
}

func compress(content []byte) ([]byte, error) {
	var compressed bytes.Buffer
	writer, err := gzip.NewWriterLevel(&compressed, gzip.BestCompression)
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(content)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}
