// Package standalone runs detectors from another module as a service of their
// own, beside auditsift and on its broker:
//
//	func main() { standalone.Main(myDetector) }
package standalone

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
)

// defaultListen is the address for health checks and metrics. Its port is the next
// after those of auditsift's own services.
const defaultListen = "127.0.0.1:8083"

// Main runs the detectors as `auditsift detect` runs its own, with the same flags, health
// checks and metrics. It never returns. The program exits with status 0 after SIGTERM or
// an interrupt. On an error it prints one line and exits with status 2.
func Main(all ...*detectors.Detector) {
	name := filepath.Base(os.Args[0])
	if err := run(name, all); err != nil {
		os.Exit(service.Fail(name, err))
	}
	os.Exit(0)
}

func run(name string, all []*detectors.Detector) error {
	if len(all) == 0 {
		return errors.New("standalone.Main was given no detector")
	}
	defaults, err := engine.New(all, config.Config{})
	if err != nil {
		return err
	}
	cmd := &cobra.Command{
		Use:           name,
		Long:          helpText(name, defaults.Detectors),
		Args:          refuseArguments,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cmd.SetFlagErrorFunc(service.AddHelpHint)
	broker := service.NATSFlags(cmd)
	listen := service.ListenFlags(cmd, defaultListen)
	configPath := cmd.Flags().String("config", "", "YAML config `FILE`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := service.FlagsFromEnvironment(cmd.Flags()); err != nil {
			return err
		}
		settings, err := loadConfig(*configPath, all)
		if err != nil {
			return err
		}
		return service.RunStage(cmd.Context(), settings, broker, listen, func(env service.Env) (service.Service, error) {
			return runner.Service(env, all)
		})
	}
	return cmd.Execute()
}

func refuseArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return service.AddHelpHint(cmd, fmt.Errorf("unexpected argument %q", args[0]))
	}
	return nil
}

// loadConfig reads the config file, if there is one, and checks the thresholds of this
// program's own detectors. It ignores other detectors' thresholds, because the file may
// be shared with the programs that run those.
func loadConfig(path string, own []*detectors.Detector) (config.Config, error) {
	if path == "" {
		return config.Config{}, nil
	}
	settings, err := config.Load(path)
	if err != nil {
		return settings, err
	}
	return settings, settings.CheckThresholds(func(detectorName, name, value string) error {
		index := slices.IndexFunc(own, func(detector *detectors.Detector) bool { return detector.Name == detectorName })
		if index < 0 {
			return nil
		}
		return checkThreshold(own[index], name, value)
	})
}

func checkThreshold(detector *detectors.Detector, name, value string) error {
	// Configure refuses an unknown name too, but its message points to auditsift explain,
	// which does not know this detector.
	if !slices.ContainsFunc(detector.Thresholds, func(threshold detectors.Threshold) bool { return threshold.Name == name }) {
		return fmt.Errorf("%s has no threshold %q; --help lists those it has", detector.Name, name)
	}
	_, err := detector.Configure(map[string]string{name: value})
	return err
}
