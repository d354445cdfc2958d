package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/config"
)

// selection holds the flags that say which detectors run, with which thresholds and exemptions.
type selection struct {
	only, skip, set, exempt []string
}

func selectionFlags(cmd *cobra.Command, shared *settings) *selection {
	rulesFlag(cmd, shared)
	s := new(selection)
	flags := cmd.Flags()
	flags.StringSliceVar(&s.only, "only", nil, "run only these `DETECTORS`, whatever the config's only and skip say")
	flags.StringSliceVar(&s.skip, "skip", nil, "do not run these `DETECTORS`")
	flags.StringSliceVar(&s.set, "set", nil, "set a threshold, as `DETECTOR.THRESHOLD=VALUE`; can be repeated")
	flags.StringArrayVar(&s.exempt, "exempt", nil,
		"leave out what matches all of `KEY=GLOB,...`: detector, component, resource, namespace, name, and a reason; can be repeated")
	return s
}

// choose returns the detectors to run, and the config with --set and --exempt applied.
func (s *selection) choose(known catalogue, settings config.Config) ([]*detectors.Detector, config.Config, error) {
	if err := s.setThresholds(known, &settings); err != nil {
		return nil, settings, err
	}
	for _, given := range s.exempt {
		exemption, err := config.ParseExemption(given)
		if err == nil {
			err = known.CheckExemption(exemption)
		}
		if err != nil {
			return nil, settings, fmt.Errorf("--exempt: %w", err)
		}
		settings.Exemptions = append(slices.Clip(settings.Exemptions), exemption)
	}
	chosen, err := s.filter(known, settings)
	return chosen, settings, err
}

func (s *selection) setThresholds(known catalogue, settings *config.Config) error {
	for _, given := range s.set {
		key, value, hasValue := strings.Cut(given, "=")
		detector, name, hasName := strings.Cut(strings.TrimSpace(key), ".")
		if !hasValue || !hasName {
			return fmt.Errorf("--set: %q must be DETECTOR.THRESHOLD=VALUE, as in not-found-loop.minDuration=2m", given)
		}
		if err := known.CheckThreshold(detector, name, value); err != nil {
			return fmt.Errorf("--set: %w", err)
		}
		settings.SetThreshold(detector, name, value)
	}
	return nil
}

// filter returns the detectors that are selected. --only replaces both only and skip from the
// config file, while --skip alone adds to the file's skip.
func (s *selection) filter(known catalogue, settings config.Config) ([]*detectors.Detector, error) {
	only, err := detectorList(known, s.only)
	if err != nil {
		return nil, err
	}
	skip, err := detectorList(known, s.skip)
	switch {
	case err != nil:
		return nil, err
	case s.only == nil:
		only = settings.Only
		skip = slices.Concat(settings.Skip, skip)
	case len(only) == 0:
		return nil, errors.New("--only names no detector; leave it out to run them all")
	}
	chosen := slices.DeleteFunc(slices.Clone(known), func(detector *detectors.Detector) bool {
		return slices.Contains(skip, detector.Name) || (len(only) > 0 && !slices.Contains(only, detector.Name))
	})
	if len(chosen) == 0 {
		return nil, errors.New("no detector is left to run: skip takes away all that are selected")
	}
	return chosen, nil
}

// detectorList returns the names in a flag's list, which may have spaces around its commas.
// It fails on a name that no detector has.
func detectorList(known catalogue, given []string) ([]string, error) {
	names := strings.Fields(strings.Join(given, " "))
	for _, name := range names {
		if err := known.CheckName(name); err != nil {
			return nil, err
		}
	}
	return names, nil
}
