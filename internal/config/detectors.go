package config

import (
	"maps"
	"slices"
)

// Catalogue is the detectors that a config may name.
type Catalogue interface {
	// CheckName says why a name is no detector's.
	CheckName(detector string) error
	// CheckThreshold says what is wrong with a threshold's name or value.
	CheckThreshold(detector, name, value string) error
	// CheckExemption says why an exemption can apply to no detector.
	CheckExemption(Exemption) error
}

// CheckDetectors holds a config from [Load] to the detectors that there are. An
// error names the file and line.
func (c *Config) CheckDetectors(known Catalogue) error {
	for _, detector := range slices.Sorted(maps.Keys(c.Detectors)) {
		if err := known.CheckName(detector); err != nil {
			return c.top.At("detectors", detector).Errorf("%w", err)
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
				return c.top.At(list.key).Item(i).Errorf("%w", err)
			}
		}
	}
	for i, exemption := range c.Exemptions {
		if err := known.CheckExemption(exemption); err != nil {
			return c.top.At("exemptions").Item(i).At("detector").Errorf("%w", err)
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
				return c.top.At("detectors", detector, name).Errorf("%w", err)
			}
		}
	}
	return nil
}

// SetThreshold changes this copy of the config alone.
func (c *Config) SetThreshold(detector, name, value string) {
	all, thresholds := map[string]map[string]string{}, map[string]string{}
	maps.Copy(all, c.Detectors)
	maps.Copy(thresholds, all[detector])
	thresholds[name], all[detector], c.Detectors = value, thresholds, all
}
