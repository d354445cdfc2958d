package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/cmd/auditsift/internal/rulefiles"
	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/rules"
	"github.com/auditsift/auditsift/internal/config"
)

// catalogue is the built-in detectors and the loaded YAML rules, whether or not they are selected to run.
type catalogue []*detectors.Detector

func rulesFlag(cmd *cobra.Command, shared *settings) {
	cmd.Flags().StringArrayVar(&shared.rulePaths, "rules", nil, "a file or folder of YAML rules, by `PATH`; can be repeated")
}

// allRulePaths returns the rule paths from the config file, followed by those from --rules.
func (s *settings) allRulePaths() []string { return slices.Concat(s.Rules, s.rulePaths) }

func loadRules(paths []string) ([]*rules.Rule, error) {
	files, err := rulefiles.Read(paths)
	if err != nil {
		return nil, err
	}
	if err := files.CheckEachPath(); err != nil {
		return nil, err
	}
	return files.Load(builtinNames())
}

// loadCatalogue reads the rule files once. The services reload them as they change; see detectStage.
func (s *settings) loadCatalogue() (catalogue, error) {
	loaded, err := loadRules(s.allRulePaths())
	if err != nil {
		return nil, err
	}
	return s.catalogueWith(loaded)
}

// catalogueWith adds loaded rules to the built-in detectors. It fails if the config file
// names a detector or threshold that is not among them.
func (s *settings) catalogueWith(loaded []*rules.Rule) (catalogue, error) {
	known := catalogue(builtin.All())
	for _, rule := range loaded {
		known = append(known, rule.Detector)
	}
	return known, s.CheckDetectors(known)
}

func builtinNames() (names []string) {
	for _, detector := range builtin.All() {
		names = append(names, detector.Name)
	}
	return names
}

func (c catalogue) find(name string) (*detectors.Detector, error) {
	for _, detector := range c {
		if detector.Name == name {
			return detector, nil
		}
	}
	return nil, fmt.Errorf("there is no detector %q; auditsift detectors lists them, and --rules loads more", name)
}

// CheckName fails unless a detector has the name.
func (c catalogue) CheckName(name string) error {
	_, err := c.find(name)
	return err
}

// CheckThreshold fails unless the detector has the named threshold and accepts the value.
func (c catalogue) CheckThreshold(detectorName, name, value string) error {
	detector, err := c.find(detectorName)
	if err != nil {
		return err
	}
	if _, err := detector.Configure(map[string]string{name: value}); err != nil {
		return err
	}
	if slices.Contains(builtinNames(), detectorName) {
		return nil
	}
	return rules.CheckThreshold(name, value)
}

// CheckExemption fails unless the exemption applies to at least one detector.
func (c catalogue) CheckExemption(exemption config.Exemption) error {
	if slices.ContainsFunc(c, func(detector *detectors.Detector) bool { return exemption.AppliesTo(detector.Name) }) {
		return nil
	}
	return c.CheckName(exemption.Detector)
}
