package main

import (
	"fmt"
	"slices"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/internal/config"
)

// catalogue is every detector that a command knows, whether or not it runs them.
type catalogue []*detectors.Detector

// catalogue also holds the config to the detectors.
func (s *settings) catalogue() (catalogue, error) {
	known := catalogue(builtin.All())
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
	return nil, fmt.Errorf("there is no detector %q; auditsift detectors lists them", name)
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
	return err
}

func (c catalogue) CheckExemption(exemption config.Exemption) error {
	if slices.ContainsFunc(c, func(detector *detectors.Detector) bool { return exemption.AppliesTo(detector.Name) }) {
		return nil
	}
	return c.CheckName(exemption.Detector)
}
