// Command auditsift finds misbehaving Kubernetes controllers in audit logs and
// pod logs, and files each fault once.
package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
)

func main() { os.Exit(run()) }

// errFailed asks for exit status 1, and no message.
var errFailed = errors.New("a finding fails the gate, or an example its rule")

func run() int {
	switch err := newRoot().Execute(); {
	case err == nil:
		return 0
	case errors.Is(err, errFailed):
		return 1
	default:
		return service.Fail("auditsift", err)
	}
}

// settings is what every command shares. It is loaded before any of them runs.
type settings struct {
	path string
	// rulePaths are those of --rules.
	rulePaths []string
	config.Config
}

func newRoot() *cobra.Command {
	shared := new(settings)
	root := &cobra.Command{
		Use:   "auditsift",
		Short: "Find misbehaving Kubernetes controllers, and file each fault once",
		Long: "auditsift finds misbehaving Kubernetes controllers in audit logs and pod logs, and files each fault once.\n\n" +
			"Every flag also reads AUDITSIFT_<FLAG>. Exit status: 0 done, 1 findings at or above --fail-on or a failed example, 2 could not do the job.",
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
	root.SetFlagErrorFunc(service.PointToHelp)
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Look at logs:", []*cobra.Command{scanCommand(shared), queryCommand(shared), demoCommand(shared)}},
		{"Watch a fleet:", []*cobra.Command{serveCommand(shared), shipCommand(shared), ingestCommand(shared), detectCommand(shared), notifyCommand(shared)}},
		{"Inspect and operate:", []*cobra.Command{findingsCommand(), problemsCommand(), statusCommand(), muteCommand(), backupCommand(shared), restoreCommand(shared), detectorsCommand(shared), explainCommand(shared), rulesCommand(shared), configCommand(shared), versionCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

func (s *settings) load() (err error) {
	if s.path != "" {
		s.Config, err = config.Load(s.path)
	}
	return err
}
