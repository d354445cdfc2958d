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
		Use:   "ship PATH...",
		Short: "Publish logs to the broker",
		Example: "  auditsift ship must-gather/\n" +
			"  auditsift ship audit.log --cluster prod-eu-1 --label platform=aws\n" +
			"  auditsift ship --follow /var/log/kubernetes/audit.log --cluster prod-eu-1",
		Args: needPaths,
	}
	origin := originFlags(cmd)
	broker := service.NATSFlags(cmd)
	listen := service.ListenFlags(cmd, "")
	follow := cmd.Flags().Bool("follow", false, "keep following the files, folders and globs, through rotation")
	offsets := cmd.Flags().String("offsets", "",
		"with --follow, the `FILE` that keeps its place (default: one in $XDG_STATE_HOME/auditsift)")
	cmd.Flags().Lookup("listen").Usage = "with --follow, an `ADDRESS` for /metrics, /healthz and /readyz"
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if *follow {
			options, err := origin.options(cmd, shared)
			if err != nil {
				return err
			}
			return service.RunStage(cmd.Context(), shared.Config, broker, listen, followStage(paths, *offsets, options))
		}
		recording, err := origin.read(cmd, shared, paths)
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

// shipOnce publishes a recording and prints a summary for each cluster.
func shipOnce(cmd *cobra.Command, recording *ingest.Recording, flags *service.BrokerFlags) error {
	broker, err := bus.Connect(bus.Options{URL: flags.URL, Login: flags.Login, PublishTimeout: 30 * time.Second, Log: service.NewLog(slog.LevelWarn)})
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
		summary := fmt.Sprintf("Shipped %s from %s.", report.InputText(receipt.Input), receipt.Cluster)
		if receipt.Resent > 0 {
			summary += fmt.Sprintf(" The broker already had %d of %d batches, and counts them once.", receipt.Resent, receipt.Batches)
		}
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), summary); err != nil {
			return err
		}
	}
	return nil
}

// followStage returns the stage that ship --follow runs. offsets is the file that records how far
// each log has been read. If offsets is empty, defaultOffsetsPath chooses the file.
func followStage(patterns []string, offsets string, options ingest.Options) service.Stage {
	return func(env service.Env) (service.Service, error) {
		if options.Cluster == "" {
			return service.Service{}, errors.New("ship --follow needs --cluster NAME")
		}
		if slices.ContainsFunc(patterns, isStream) {
			return service.Service{}, errors.New("ship --follow takes files, folders and globs, as it cannot keep its place in a stream")
		}
		if offsets == "" {
			path, err := defaultOffsetsPath(options.Cluster, patterns)
			if err != nil {
				return service.Service{}, err
			}
			offsets = path
		}
		return ingest.Follower(env, patterns, offsets, options)
	}
}

// isStream reports whether a path means standard input or a URL.
func isStream(path string) bool { return path == "-" || strings.Contains(path, "://") }

// defaultOffsetsPath names the offsets file by a hash of the cluster and the patterns' folders. The hash
// leaves file names out, because a glob that the shell expands gives different names after each rotation.
func defaultOffsetsPath(cluster string, patterns []string) (string, error) {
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
	slices.Sort(folders)
	folders = slices.Compact(folders)
	hash := sha256.Sum256([]byte(cluster + "\x00" + strings.Join(folders, "\x00")))

	stateHome := os.Getenv("XDG_STATE_HOME")
	if stateHome == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("ship --follow needs --offsets FILE: %w", err)
		}
		stateHome = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(stateHome, "auditsift", fmt.Sprintf("offsets-%x.json", hash[:8])), nil
}
