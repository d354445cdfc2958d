package config

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Store configures the broker's storage. A value that is set here is applied to an
// existing store too, and a value that is left out stays as the store has it.
type Store struct {
	// Replicas is how many copies are kept. The default is 3 on a NATS cluster, and otherwise 1.
	Replicas int       `yaml:"replicas"`
	Events   Retention `yaml:"events"`
}

// Retention is the age and the total size beyond which the oldest batches of events are dropped.
type Retention struct {
	MaxAge time.Duration `yaml:"maxAge"`
	// MaxSize is a number with a unit, such as 20GiB.
	MaxSize string `yaml:"maxSize"`
}

var sizePattern = regexp.MustCompile(`^(\d{1,6}) ?([MGT])(i?)B?$`)

// MaxBytes returns MaxSize in bytes, or 0 if MaxSize is not set or is not a size.
func (r Retention) MaxBytes() int64 {
	parts := sizePattern.FindStringSubmatch(r.MaxSize)
	if parts == nil {
		return 0
	}
	digits, prefix, isBinary := parts[1], parts[2], parts[3] == "i"
	base := int64(1000)
	if isBinary {
		base = 1024
	}
	size, _ := strconv.ParseInt(digits, 10, 64) // The pattern allows only what parses.
	for range 1 + strings.Index("KMGT", prefix) {
		size *= base
	}
	return size
}

func (s Store) validate() *mistake {
	const maxReplicas, minBytes = 5, 2_000_000
	switch {
	case s.Replicas > maxReplicas:
		return wrong("replicas", "JetStream keeps at most 5 replicas")
	case s.Events.MaxSize != "" && s.Events.MaxBytes() < minBytes:
		return wrong("maxSize", "maxSize must be a size from 2MB, such as 500MiB or 20GiB").under("events")
	case s.Events.MaxAge != 0 && s.Events.MaxAge < time.Second:
		return wrong("maxAge", "maxAge must be at least 1s").under("events")
	}
	return nil
}
