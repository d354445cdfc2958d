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

// A contestant is a command, and how to read its answer.
type contestant struct {
	name    string
	command []string
	// answer boils the output down to what must equal want.
	answer func(output []byte) (string, error)
	want   string

	seconds, megabytes []float64
}

// outcome is one run of a command.
type outcome struct {
	output             []byte
	seconds, megabytes float64
}

func runCommand(command *exec.Cmd) (outcome, error) {
	var output, complaints bytes.Buffer
	command.Stdout, command.Stderr = &output, &complaints
	started := time.Now()
	if err := command.Run(); err != nil {
		return outcome{}, fmt.Errorf("%s: %w: %s", command.Args[0], err, &complaints)
	}
	return outcome{output.Bytes(), time.Since(started).Seconds(), peakOf(command.ProcessState)}, nil
}

// peakOf is the largest resident size, in MB.
func peakOf(state *os.ProcessState) float64 {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return 0
	}
	if runtime.GOOS == "darwin" {
		return float64(usage.Maxrss) / 1e6
	}
	return float64(usage.Maxrss) * 1024 / 1e6
}

// race takes turns, so that a slow spell of the machine falls on all alike. It
// reports no time for a wrong answer.
func race(ctx context.Context, rounds int, all []*contestant) error {
	for range rounds {
		for _, each := range all {
			result, err := runCommand(exec.CommandContext(ctx, each.command[0], each.command[1:]...))
			if err != nil {
				return err
			}
			if got, err := each.answer(result.output); err != nil || got != each.want {
				return fmt.Errorf("%s disagrees: it gives %.300q, not %.300q (%w)", each.name, got, each.want, err)
			}
			each.seconds, each.megabytes = append(each.seconds, result.seconds), append(each.megabytes, result.megabytes)
		}
	}
	return nil
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1)+0.5)]
}

func (c *contestant) row() string {
	return fmt.Sprintf("| %s | %.2f | %.2f to %.2f | %.0f |", c.name, quantile(c.seconds, 0.5), slices.Min(c.seconds), slices.Max(c.seconds), quantile(c.megabytes, 0.5))
}
