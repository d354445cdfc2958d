package service

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
)

// NewLog returns a logger that writes text to standard error.
func NewLog(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// Fail prints a program's name and its error as one line on standard error, and returns
// the exit status for a program that could not do its job.
func Fail(name string, err error) (status int) {
	fmt.Fprintln(os.Stderr, name+":", text.SafeLine(strings.Join(strings.Fields(err.Error()), " ")))
	return 2
}
