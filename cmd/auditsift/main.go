// Command auditsift finds misbehaving Kubernetes controllers in audit logs and
// pod logs, and files each fault once.
//
// This package holds only flags and wiring. Start at newRoot, which lists every
// command. Most commands have a file of their own name, and flags.go has the
// flags that several commands share.
package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
)

func main() { os.Exit(run()) }

// errFailed makes the program exit with status 1 and print no message. A command returns
// it after printing a report that shows the failure.
var errFailed = errors.New("a finding fails the gate, or an example its rule")

// run executes the command line and returns the exit status.
func run() int {
	err := newRoot().Execute()
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return 1
	default:
		return service.Fail("auditsift", err)
	}
}

// settings is the configuration that all commands share. The config file is loaded after
// the flags are parsed, so read the fields when a command runs, not when it is built.
type settings struct {
	// path is the config file that --config names. If it is empty, the defaults apply.
	path string
	// rulePaths are the files and folders that --rules names.
	rulePaths []string
	config.Config
}

func newRoot() *cobra.Command {
	shared := new(settings)
	root := &cobra.Command{
		Use:   "auditsift",
		Short: "Find misbehaving Kubernetes controllers, and file each fault once",
		Long: "auditsift finds misbehaving Kubernetes controllers in audit logs and pod logs, and files each fault once.\n\n" +
			"Every flag also reads AUDITSIFT_<FLAG>. " +
			"Exit status: 0 done, 1 findings at or above --fail-on or a failed example, 2 could not do the job.",
		Example:       "  auditsift demo\n  auditsift scan must-gather.tar.gz",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := service.FlagsFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			return shared.load()
		},
	}
	root.PersistentFlags().StringVar(&shared.path, "config", "", "YAML config `FILE`")
	root.SetFlagErrorFunc(service.AddHelpHint)
	cobra.EnableCommandSorting = false
	addGroup(root, "Look at logs:", scanCommand(shared), queryCommand(shared), demoCommand(shared))
	addGroup(root, "Watch a fleet:",
		serveCommand(shared), shipCommand(shared), ingestCommand(shared), detectCommand(shared), notifyCommand(shared))
	addGroup(root, "Inspect and operate:",
		findingsCommand(), problemsCommand(), statusCommand(), muteCommand(), backupCommand(shared), restoreCommand(shared),
		detectorsCommand(shared), explainCommand(shared), rulesCommand(shared), configCommand(shared), versionCommand())
	return root
}

// addGroup adds commands that the help lists under one title, in the order given.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// load reads the config file, if one is named.
func (s *settings) load() (err error) {
	if s.path != "" {
		s.Config, err = config.Load(s.path)
	}
	return err
}
