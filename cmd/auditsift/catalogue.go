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

// catalogue is every detector that a command knows, whether or not it runs them.
type catalogue []*detectors.Detector

func rulesFlag(cmd *cobra.Command, shared *settings) {
	cmd.Flags().StringArrayVar(&shared.rulePaths, "rules", nil, "a file or folder of YAML rules, by `PATH`; can be repeated")
}

func (s *settings) allRulePaths() []string { return slices.Concat(s.Rules, s.rulePaths) }

func loadRules(paths []string) ([]*rules.Rule, error) {
	files, err := rulefiles.Read(paths)
	if err == nil {
		err = files.CheckEachPath()
	}
	if err != nil {
		return nil, err
	}
	return files.Load(builtinNames())
}

// catalogue is for a command that reads the rules once.
func (s *settings) catalogue() (catalogue, error) {
	loaded, err := loadRules(s.allRulePaths())
	if err != nil {
		return nil, err
	}
	return s.catalogueWith(loaded)
}

// catalogueWith also holds the config to the detectors.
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

func (c catalogue) CheckName(name string) error {
	_, err := c.find(name)
	return err
}

func (c catalogue) CheckThreshold(detectorName, name, value string) error {
	detector, err := c.find(detectorName)
	if err == nil {
		_, err = detector.Configure(map[string]string{name: value})
	}
	if err == nil && !slices.Contains(builtinNames(), detectorName) {
		err = rules.CheckThreshold(name, value)
	}
	return err
}

func (c catalogue) CheckExemption(exemption config.Exemption) error {
	if slices.ContainsFunc(c, func(detector *detectors.Detector) bool { return exemption.AppliesTo(detector.Name) }) {
		return nil
	}
	return c.CheckName(exemption.Detector)
}
