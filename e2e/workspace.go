package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// workspace is the temporary folder of one run. Logs have a subfolder of their
// own, so that they can be kept without the keys and tokens.
type workspace string

func newWorkspace() (workspace, error) {
	root, err := os.MkdirTemp("", "auditsift-e2e-")
	if err != nil {
		return "", err
	}
	w := workspace(root)
	return w, os.Mkdir(w.path("logs"), 0o700)
}

func (w workspace) path(name string) string { return filepath.Join(string(w), name) }

func (w workspace) log(name string) string { return filepath.Join(w.path("logs"), name+".log") }

// logTail quotes the end of a log for an error message.
func (w workspace) logTail(name string) string {
	const most = 15
	content, err := os.ReadFile(w.log(name))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return fmt.Sprintf("%s.log ends (--keep saves all of it):\n  %s", name, strings.Join(lines[max(0, len(lines)-most):], "\n  "))
}

// close removes the workspace, after copying its logs to keepFolder if one is given.
func (w workspace) close(keepFolder string) error {
	var err error
	if keepFolder != "" {
		err = w.copyLogs(keepFolder)
	}
	return errors.Join(err, os.RemoveAll(string(w)))
}

func (w workspace) copyLogs(folder string) error {
	logs, err := os.ReadDir(w.path("logs"))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, entry := range logs {
		content, err := os.ReadFile(filepath.Join(w.path("logs"), entry.Name()))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, entry.Name()), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
