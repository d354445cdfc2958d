package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/sink"
)

func configCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Check a config file, with config check",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(configCheckCommand(shared))
	return cmd
}

func configCheckCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a config file and its rules, and that its secrets can be read",
		Args:  cobra.MaximumNArgs(1),
	}
	connect := cmd.Flags().Bool("connect", false, "also try each sink's credentials; a generic webhook gets a ping")
	rulesFlag(cmd, shared)
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if len(files) > 0 {
			shared.path = files[0]
		}
		if shared.path == "" {
			return errors.New("config check needs a FILE, or --config FILE")
		}
		if err := checkConfig(cmd, shared); err != nil {
			return err
		}
		if *connect {
			return connectSinks(cmd, shared)
		}
		return nil
	}
	return cmd
}

// checkConfig loads the config file with its rules and secrets, and prints a summary. It contacts no sink.
func checkConfig(cmd *cobra.Command, shared *settings) error {
	if err := shared.load(); err != nil {
		return err
	}
	known, err := shared.loadCatalogue()
	if err != nil {
		return err
	}
	if _, _, err := new(selection).choose(known, shared.Config); err != nil {
		return fmt.Errorf("%s: %w", shared.path, err)
	}
	_, keyringErr := auth.NewKeyring(shared.Auth, service.NewLog(slog.LevelWarn))
	if err := errors.Join(keyringErr, shared.CheckSecrets()); err != nil {
		return fmt.Errorf("%s: %w", shared.path, err)
	}
	ruleCount := len(known) - len(builtinNames())
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid, with %s and %s.\n",
		text.SafeLine(shared.path), text.Count(len(shared.Sinks), "sink"), text.Count(ruleCount, "rule"))
	return err
}

// connectSinks tries each sink's credentials and prints one line for each sink.
func connectSinks(cmd *cobra.Command, shared *settings) error {
	failed := 0
	sink.Check(cmd.Context(), shared.Config, func(name string, err error) {
		result := "the credentials work"
		if err != nil {
			result = err.Error()
			failed++
		}
		fmt.Fprintln(cmd.OutOrStdout(), text.SafeLine(name+": "+result))
	})
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, text.Count(len(shared.Sinks), "sink"))
	}
	return nil
}
