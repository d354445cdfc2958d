package config

import (
	"fmt"
	"path/filepath"

	"github.com/auditsift/auditsift/internal/config/yamlfile"
	"github.com/auditsift/auditsift/internal/text"
)

// Load reads and validates a config file. An error names the file and line. Load does not
// check the names of detectors and thresholds, since only a command that runs detectors
// knows which exist; such a command also calls [Config.CheckDetectors].
func Load(path string) (config Config, err error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return config, fmt.Errorf("cannot read the config: %w", err)
	}
	source, err := yamlfile.Decode(path, "the config", content, &config)
	if err != nil {
		return config, err
	}
	config.source = source
	if bad := config.validate(); bad != nil {
		return config, source.At(bad.path...).Errorf("%s", bad.message)
	}
	for i, rules := range config.Rules {
		if !filepath.IsAbs(rules) {
			config.Rules[i] = filepath.Join(filepath.Dir(path), rules)
		}
	}
	return config, nil
}
