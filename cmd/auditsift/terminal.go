package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/text"
)

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// newText returns an empty text report, which uses colour on a terminal unless NO_COLOR is set.
func newText() *report.Text {
	return &report.Text{Colour: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""}
}

// printNotes prints each note as one line on standard error.
func printNotes(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		cmd.PrintErrln(text.SafeLine(note))
	}
}

// progressBar returns a function that draws a progress bar on standard error, and one that clears the bar.
// The progress function is nil unless standard error is a terminal.
func progressBar() (progress func(done, total int64), finish func()) {
	if !isTerminal(os.Stderr) {
		return nil, func() {}
	}
	var bar *progressbar.ProgressBar
	// Errors from drawing are ignored, because they are no reason to stop reading.
	progress = func(done, total int64) {
		if bar == nil {
			bar = progressbar.NewOptions64(total,
				progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("reading"),
				progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		}
		_ = bar.Set64(done)
	}
	return progress, func() {
		if bar != nil {
			_ = bar.Finish()
		}
	}
}
