package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/prose"
)

func configCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use: "config", Short: "Check a config file, with config check", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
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
			if err := shared.CheckSecrets(); err != nil {
				return fmt.Errorf("%s: %w", shared.path, err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid, with %s and %s.\n",
				prose.Line(shared.path), prose.Count(len(shared.Sinks), "sink"), prose.Count(len(known)-len(builtinNames()), "rule"))
			return err
		},
	}
	rulesFlag(check, shared)
	cmd.AddCommand(check)
	return cmd
}
