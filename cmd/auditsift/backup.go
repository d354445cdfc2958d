package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/sink"
)

func backupCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a broker's problems, ticket links and mutes to a file, or - for standard output",
		Args:  needArgs("a FILE to write", 1),
	}
	brokerFlags := service.NATSFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return withStore(cmd.Context(), shared, brokerFlags, func(ctx context.Context, broker *bus.Bus) error {
			archive, err := sink.Backup(ctx, broker)
			if err != nil {
				return err
			}
			if paths[0] == "-" {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(archive)
			}
			if err := writeBackup(paths[0], archive); err != nil {
				return fmt.Errorf("cannot write the backup: %w", err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Saved %s.\n", archive)
			return err
		})
	}
	return cmd
}

// writeBackup writes a temporary file and renames it, so a failure leaves the previous backup
// intact. It refuses to overwrite a file that is not a backup.
func writeBackup(path string, archive sink.Archive) error {
	old, err := os.ReadFile(path)
	if err == nil && len(old) > 0 && !bytes.Contains(old, []byte(`"auditsiftBackup"`)) {
		return fmt.Errorf("%s exists and is no backup", path)
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	writeErr := json.NewEncoder(temporary).Encode(archive)
	syncErr := temporary.Sync()
	closeErr := temporary.Close()
	if err := errors.Join(writeErr, syncErr, closeErr); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

func restoreCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Add to a broker what a backup has and it lacks; - is standard input",
		Args:  needArgs("a FILE from auditsift backup", 1),
	}
	brokerFlags := service.NATSFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		read := text.ReadFile
		if paths[0] == "-" {
			read = func(string) ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) }
		}
		content, err := read(paths[0])
		if err != nil {
			return fmt.Errorf("cannot read the backup: %w", err)
		}
		archive, err := sink.ReadArchive(content)
		if err != nil {
			return fmt.Errorf("cannot restore %s: %w", paths[0], err)
		}
		return withStore(cmd.Context(), shared, brokerFlags, func(ctx context.Context, broker *bus.Bus) error {
			added, err := sink.Restore(ctx, broker, archive)
			if err != nil {
				return fmt.Errorf("%w; running the same command again goes on from there", err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored %s. The backup has %s.\n", added, archive)
			return err
		})
	}
	return cmd
}

// withStore connects to the broker, prepares its store, and calls use. The context that
// use receives is cancelled by SIGINT or SIGTERM.
func withStore(ctx context.Context, shared *settings, flags *service.BrokerFlags, use func(context.Context, *bus.Bus) error) error {
	broker, err := bus.Connect(bus.Options{URL: flags.URL, Login: flags.Login, Log: service.NewLog(slog.LevelWarn)})
	if err != nil {
		return err
	}
	defer broker.Close()
	ctx = service.UntilSignal(ctx)
	if err := broker.Prepare(ctx, shared.Store); err != nil {
		return err
	}
	return use(ctx, broker)
}
