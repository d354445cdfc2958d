package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/service"
)

func shipCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ship PATH...",
		Short:   "Publish logs to the broker",
		Example: "  auditsift ship must-gather/\n  auditsift ship audit.log --cluster prod-eu-1 --label platform=aws\n  auditsift ship --follow /var/log/kubernetes/audit.log --cluster prod-eu-1",
		Args:    needPaths,
	}
	from, broker, listen := originFlags(cmd), natsFlags(cmd), listenFlags(cmd, "")
	follow := cmd.Flags().Bool("follow", false, "keep following the files, folders and globs, through rotation")
	offsets := cmd.Flags().String("offsets", "", "with --follow, the `FILE` that keeps its place (default: one in $XDG_STATE_HOME/auditsift)")
	cmd.Flags().Lookup("listen").Usage = "with --follow, an `ADDRESS` for /metrics, /healthz and /readyz"
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *follow {
			options, err := from.options(cmd, shared)
			if err != nil {
				return err
			}
			return service.RunStage(cmd.Context(), shared.Config, broker, listen, followStage(paths, *offsets, options))
		}
		recording, err := from.read(cmd, shared, paths)
		if err != nil {
			return err
		}
		defer recording.Close()
		if err := recording.CheckNamed(); err != nil {
			return fmt.Errorf("ship needs --cluster NAME or --fleet, as %w", err)
		}
		return shipOnce(cmd, recording, broker)
	}
	return cmd
}

func shipOnce(cmd *cobra.Command, recording *ingest.Recording, at *service.BrokerFlags) error {
	broker, err := bus.Connect(bus.Options{URL: at.URL, Login: at.Login, Patience: 30 * time.Second, Log: newLog(slog.LevelWarn)})
	if err != nil {
		return err
	}
	defer broker.Close()
	if err := broker.PrepareToPublish(cmd.Context(), config.Store{}); err != nil {
		return err
	}
	receipts, err := recording.Ship(cmd.Context(), broker)
	if err != nil {
		return fmt.Errorf("%w; running the same command again within an hour counts nothing twice", err)
	}
	printNotes(cmd, recording.Notes())
	for _, receipt := range receipts {
		summary := fmt.Sprintf("Shipped %s from %s.", report.Read(receipt.Input), receipt.Cluster)
		if receipt.Resent > 0 {
			summary += fmt.Sprintf(" The broker already had %d of %d batches, and counts them once.", receipt.Resent, receipt.Batches)
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), summary); err != nil {
			return err
		}
	}
	return nil
}

func followStage(patterns []string, offsets string, options ingest.Options) stage {
	return func(env service.Env) (built service.Service, err error) {
		switch {
		case options.Cluster == "":
			err = errors.New("ship --follow needs --cluster NAME")
		case slices.ContainsFunc(patterns, func(pattern string) bool { return pattern == "-" || strings.Contains(pattern, "://") }):
			err = errors.New("ship --follow takes files, folders and globs, as it cannot keep its place in a stream")
		case offsets == "":
			offsets, err = defaultOffsets(options.Cluster, patterns)
		}
		if err != nil {
			return built, err
		}
		return ingest.Follower(env, patterns, offsets, options)
	}
}

// defaultOffsets goes by the patterns' folders, because a glob that the shell
// expands names other files after each rotation.
func defaultOffsets(cluster string, patterns []string) (path string, err error) {
	var folders []string
	for _, pattern := range patterns {
		folder, err := filepath.Abs(pattern)
		if err != nil {
			return "", err
		}
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			folder = filepath.Dir(folder)
		}
		folders = append(folders, folder)
	}
	state := os.Getenv("XDG_STATE_HOME")
	if state == "" {
		if state, err = os.UserHomeDir(); err != nil {
			return "", fmt.Errorf("ship --follow needs --offsets FILE: %w", err)
		}
		state = filepath.Join(state, ".local", "state")
	}
	sum := sha256.Sum256([]byte(cluster + "\x00" + strings.Join(slices.Compact(slices.Sorted(slices.Values(folders))), "\x00")))
	return filepath.Join(state, "auditsift", fmt.Sprintf("offsets-%x.json", sum[:8])), nil
}
