package config

import (
	"fmt"
	"os"
	"strings"
)

// Secret says where a credential is kept: in a file or in an environment variable.
// It never holds the credential itself.
type Secret struct{ file, variable string }

// IsSet reports whether a file or a variable was configured.
func (s Secret) IsSet() bool { return s != Secret{} }

// Read fetches the credential afresh, so that a rotated file takes effect
// without a restart.
func (s Secret) Read() (string, error) {
	value := os.Getenv(s.variable)
	place := "the environment variable " + s.variable
	if s.file != "" {
		content, err := os.ReadFile(s.file)
		if err != nil {
			return "", fmt.Errorf("cannot read the secret: %w", err)
		}
		value = string(content)
		place = "the secret file " + s.file
	}
	const byteOrderMark = "\uFEFF"
	value = strings.TrimSpace(strings.TrimPrefix(value, byteOrderMark))
	if value == "" {
		return "", fmt.Errorf("%s is empty", place)
	}
	return value, nil
}

// CheckSecrets reads every sink's credential. Only commands that deliver need them.
func (c *Config) CheckSecrets() error {
	for _, each := range c.Sinks {
		if _, err := each.credential().Read(); err != nil {
			return fmt.Errorf("sink %q: %w", each.Name, err)
		}
	}
	return nil
}
