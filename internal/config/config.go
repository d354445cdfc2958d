// Package config reads and checks auditsift's YAML config file. Start at [Config],
// which mirrors the file, and at [Load]. Each section of the file has a source file of
// its own, and glob.go has the patterns that routes, exemptions and mutes match with.
package config

import (
	"github.com/auditsift/auditsift/internal/config/yamlfile"
)

// Config is the whole file. Its zero value is the default for everything.
type Config struct {
	Sinks []Sink `yaml:"sinks"`
	// Routes say which problems go to which sinks. By default, every problem of
	// warning severity or above goes to every sink.
	Routes []Route `yaml:"routes"`
	// Rules are files and folders of YAML rules. Load makes a relative path start at the config file's folder.
	Rules []string `yaml:"rules"`
	// Only names the detectors to run. By default, all of them run.
	Only []string `yaml:"only"`
	// Skip names the detectors not to run.
	Skip []string `yaml:"skip"`
	// Detectors holds thresholds, by the detector's name and then the threshold's.
	Detectors  map[string]map[string]string `yaml:"detectors"`
	Exemptions []Exemption                  `yaml:"exemptions"`
	Components Components                   `yaml:"components"`
	Ingest     Ingest                       `yaml:"ingest"`
	Store      Store                        `yaml:"store"`
	Auth       Auth                         `yaml:"auth"`
	Notify     Notify                       `yaml:"notify"`

	// source locates keys in the file, for errors that are found after Load.
	source yamlfile.Place
}

// Components adjusts how callers are named.
type Components struct {
	// FoldNamespaces are patterns for namespaces that count as one, with * for the part that differs by cluster.
	FoldNamespaces []string `yaml:"foldNamespaces"`
}

// Ingest adjusts what is kept of a log.
type Ingest struct {
	// DropBodies are the resources whose request and response bodies are not stored, or "*" for all.
	DropBodies []string `yaml:"dropBodies"`
	// KeepLogLines are texts that make a routine log line worth storing, or "*" for every line.
	KeepLogLines []string  `yaml:"keepLogLines"`
	RateLimit    RateLimit `yaml:"rateLimit"`
}
