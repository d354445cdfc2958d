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

// defaultListen follows the ports of auditsift's own services.
const defaultListen = "127.0.0.1:8083"

// Main is the whole of a program that works as `auditsift detect` does, with the
// same flags, health checks and metrics. It exits with status 0 after SIGTERM or
// an interrupt, and with status 2 and one line on an error.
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
		Use: name, Long: help(name, defaults.Detectors),
		SilenceErrors: true, SilenceUsage: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return service.PointToHelp(cmd, fmt.Errorf("unexpected argument %q", args[0]))
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(service.PointToHelp)
	broker, listen := service.NATSFlags(cmd), service.ListenFlags(cmd, defaultListen)
	path := cmd.Flags().String("config", "", "YAML config `FILE`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := service.FlagsFromEnvironment(cmd.Flags()); err != nil {
			return err
		}
		settings, err := loadConfig(*path, all)
		if err != nil {
			return err
		}
		return service.RunStage(cmd.Context(), settings, broker, listen, func(env service.Env) (service.Service, error) {
			return runner.Service(env, all)
		})
	}
	return cmd.Execute()
}

// loadConfig passes over other detectors' thresholds, as the file may be shared
// with the programs that run them.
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
		// Configure would point to auditsift explain, which does not know this detector.
		if !slices.ContainsFunc(own[index].Thresholds, func(threshold detectors.Threshold) bool { return threshold.Name == name }) {
			return fmt.Errorf("%s has no threshold %q; --help lists those it has", detectorName, name)
		}
		_, err := own[index].Configure(map[string]string{name: value})
		return err
	})
}
