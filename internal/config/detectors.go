package config

import (
	"maps"
	"slices"
)

// Catalogue is the set of detectors that a config may name.
type Catalogue interface {
	// CheckName returns an error if no detector has the name.
	CheckName(detector string) error
	// CheckThreshold returns an error if the detector has no such threshold, or the value does not suit it.
	CheckThreshold(detector, name, value string) error
	// CheckExemption returns an error if the exemption applies to no detector.
	CheckExemption(Exemption) error
}

// CheckDetectors checks the detectors and thresholds that a config from [Load] names
// against those that exist. An error names the file and line.
func (c *Config) CheckDetectors(known Catalogue) error {
	for _, detector := range slices.Sorted(maps.Keys(c.Detectors)) {
		if err := known.CheckName(detector); err != nil {
			return c.source.At("detectors", detector).Errorf("%w", err)
		}
	}
	if err := c.CheckThresholds(known.CheckThreshold); err != nil {
		return err
	}
	for _, list := range []struct {
		key   string
		names []string
	}{{"only", c.Only}, {"skip", c.Skip}} {
		for i, name := range list.names {
			if err := known.CheckName(name); err != nil {
				return c.source.At(list.key).Item(i).Errorf("%w", err)
			}
		}
	}
	for i, exemption := range c.Exemptions {
		if err := known.CheckExemption(exemption); err != nil {
			return c.source.At("exemptions").Item(i).At("detector").Errorf("%w", err)
		}
	}
	return nil
}

// CheckThresholds is the part of [Config.CheckDetectors] that a program can do
// without knowing every detector.
func (c *Config) CheckThresholds(check func(detector, name, value string) error) error {
	for _, detector := range slices.Sorted(maps.Keys(c.Detectors)) {
		for _, name := range slices.Sorted(maps.Keys(c.Detectors[detector])) {
			if err := check(detector, name, c.Detectors[detector][name]); err != nil {
				return c.source.At("detectors", detector, name).Errorf("%w", err)
			}
		}
	}
	return nil
}

// SetThreshold sets a threshold in this copy of the config alone. It copies the maps
// first, because other copies of the config share them.
func (c *Config) SetThreshold(detector, name, value string) {
	thresholds := map[string]string{}
	maps.Copy(thresholds, c.Detectors[detector])
	thresholds[name] = value

	byDetector := map[string]map[string]string{}
	maps.Copy(byDetector, c.Detectors)
	byDetector[detector] = thresholds
	c.Detectors = byDetector
}
