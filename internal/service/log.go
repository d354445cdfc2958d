package service

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
)

// NewLog logs to standard error.
func NewLog(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// Fail says in one line why a program could not do its job, and returns the exit
// status for that.
func Fail(name string, err error) (status int) {
	fmt.Fprintln(os.Stderr, name+":", text.Line(strings.Join(strings.Fields(err.Error()), " ")))
	return 2
}
