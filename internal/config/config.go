// Package config reads and checks the one YAML file.
package config

import (
	"github.com/auditsift/auditsift/internal/config/yamlfile"
)

// Config is the whole file. Its zero value is the default for everything.
type Config struct {
	Sinks []Sink `yaml:"sinks"`
	// Routes, unless empty, say which problems go to which sinks.
	Routes []Route `yaml:"routes"`
	// Rules are files and folders of YAML rules.
	Rules []string `yaml:"rules"`
	// Only, unless empty, names the detectors to run, and Skip those not to.
	Only []string `yaml:"only"`
	Skip []string `yaml:"skip"`
	// Detectors holds thresholds, by detector and then by name.
	Detectors  map[string]map[string]string `yaml:"detectors"`
	Exemptions []Exemption                  `yaml:"exemptions"`
	Components Components                   `yaml:"components"`
	Ingest     Ingest                       `yaml:"ingest"`
	Store      Store                        `yaml:"store"`
	Auth       Auth                         `yaml:"auth"`
	Notify     Notify                       `yaml:"notify"`

	top yamlfile.Place
}

// Components adjusts how callers are named.
type Components struct {
	// FoldNamespaces are patterns, with * for the part that differs by cluster.
	FoldNamespaces []string `yaml:"foldNamespaces"`
}

// Ingest adjusts what is kept of a log.
type Ingest struct {
	// DropBodies are resources whose bodies stay behind, or "*" for all.
	DropBodies []string `yaml:"dropBodies"`
	// KeepLogLines are texts that make a routine log line worth storing, or "*" for every line.
	KeepLogLines []string  `yaml:"keepLogLines"`
	RateLimit    RateLimit `yaml:"rateLimit"`
}
