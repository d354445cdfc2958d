package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/sink"
)

func configCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use: "config", Short: "Check a config file, with config check", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	var connect bool
	check := &cobra.Command{
		Use: "check [FILE]", Short: "Check a config file and its rules, and that its secrets can be read", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) > 0 {
				shared.path = files[0]
			}
			if shared.path == "" {
				return errors.New("config check needs a FILE, or --config FILE")
			}
			if err := shared.load(); err != nil {
				return err
			}
			known, err := shared.catalogue()
			if err != nil {
				return err
			}
			if _, _, err := new(selection).choose(known, shared.Config); err != nil {
				return fmt.Errorf("%s: %w", shared.path, err)
			}
			_, err = auth.NewKeyring(shared.Auth, newLog(slog.LevelWarn))
			if err := errors.Join(err, shared.CheckSecrets()); err != nil {
				return fmt.Errorf("%s: %w", shared.path, err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid, with %s and %s.\n",
				text.Line(shared.path), text.Count(len(shared.Sinks), "sink"), text.Count(len(known)-len(builtinNames()), "rule"))
			if err != nil || !connect {
				return err
			}
			return connectSinks(cmd, shared)
		},
	}
	check.Flags().BoolVar(&connect, "connect", false, "also try each sink's credentials; a generic webhook gets a ping")
	rulesFlag(check, shared)
	cmd.AddCommand(check)
	return cmd
}

func connectSinks(cmd *cobra.Command, shared *settings) error {
	failed := 0
	sink.Check(cmd.Context(), shared.Config, func(name string, err error) {
		result := "the credentials work"
		if err != nil {
			result, failed = err.Error(), failed+1
		}
		fmt.Fprintln(cmd.OutOrStdout(), text.Line(name+": "+result))
	})
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, text.Count(len(shared.Sinks), "sink"))
	}
	return nil
}
