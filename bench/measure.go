package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A benchmark is a command to time, the answer that it must give, and its measurements so far.
type benchmark struct {
	name    string
	command []string
	// answer reduces the command's output to a string that must equal want.
	answer func(output []byte) (string, error)
	want   string

	// seconds and megabytes hold the wall time and the peak memory of each run.
	seconds, megabytes []float64
}

// outcome is the standard output, wall time and peak memory of one run of a command.
type outcome struct {
	output             []byte
	seconds, megabytes float64
}

func runCommand(command *exec.Cmd) (outcome, error) {
	var output, stderr bytes.Buffer
	command.Stdout = &output
	command.Stderr = &stderr
	started := time.Now()
	if err := command.Run(); err != nil {
		return outcome{}, fmt.Errorf("%s: %w: %s", command.Args[0], err, &stderr)
	}
	return outcome{output.Bytes(), time.Since(started).Seconds(), peakMegabytes(command.ProcessState)}, nil
}

// peakMegabytes returns a process's peak resident memory in MB. macOS reports it in bytes, and Linux in KiB.
func peakMegabytes(state *os.ProcessState) float64 {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return 0
	}
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss) / 1e6
	}
	return float64(usage.Maxrss) * 1024 / 1e6
}

// measure runs every benchmark once in each round, so that a slow period of the machine
// affects them all equally. It fails on a wrong answer, rather than record a time for it.
func measure(ctx context.Context, rounds int, all []*benchmark) error {
	for range rounds {
		for _, each := range all {
			result, err := runCommand(exec.CommandContext(ctx, each.command[0], each.command[1:]...))
			if err != nil {
				return err
			}
			if got, err := each.answer(result.output); err != nil || got != each.want {
				return fmt.Errorf("%s disagrees: it gives %.300q, not %.300q (%w)", each.name, got, each.want, err)
			}
			each.seconds = append(each.seconds, result.seconds)
			each.megabytes = append(each.megabytes, result.megabytes)
		}
	}
	return nil
}

// quantile returns the value nearest to a share, from 0 to 1, of the way through the sorted values.
func quantile(values []float64, share float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(share*float64(len(sorted)-1)+0.5)]
}

// row formats the measurements as a row of a Markdown table.
func (b *benchmark) row() string {
	return fmt.Sprintf("| %s | %.2f | %.2f to %.2f | %.0f |",
		b.name, quantile(b.seconds, 0.5), slices.Min(b.seconds), slices.Max(b.seconds), quantile(b.megabytes, 0.5))
}
