package config

import (
	"fmt"
	"path/filepath"

	"github.com/auditsift/auditsift/internal/config/yamlfile"
	"github.com/auditsift/auditsift/internal/text"
)

// Load reads a config file. An error names the file and line. What the file says
// of detectors is left to [Config.CheckDetectors], since only a command that runs
// them knows which there are.
func Load(path string) (config Config, err error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return config, fmt.Errorf("cannot read the config: %w", err)
	}
	top, err := yamlfile.Decode(path, "the config", content, &config)
	if err != nil {
		return config, err
	}
	config.top = top
	if bad := config.validate(); bad != nil {
		return config, top.At(bad.path...).Errorf("%s", bad.message)
	}
	for i, rules := range config.Rules {
		if !filepath.IsAbs(rules) {
			config.Rules[i] = filepath.Join(filepath.Dir(path), rules)
		}
	}
	return config, nil
}
