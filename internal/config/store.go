package config

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Store is how the broker keeps things. What is set here is applied to an existing
// store too, and what is left out stays as it is.
type Store struct {
	// Replicas defaults to 3 on a NATS cluster, and otherwise to 1.
	Replicas int       `yaml:"replicas"`
	Events   Retention `yaml:"events"`
}

// Retention is when the oldest batches are dropped.
type Retention struct {
	MaxAge time.Duration `yaml:"maxAge"`
	// MaxSize is a number with a unit, such as 20GiB.
	MaxSize string `yaml:"maxSize"`
}

var size = regexp.MustCompile(`^(\d{1,6}) ?([MGT])(i?)B?$`)

// MaxBytes is 0 if MaxSize is not set.
func (r Retention) MaxBytes() int64 {
	parts := size.FindStringSubmatch(r.MaxSize)
	if parts == nil {
		return 0
	}
	count, _ := strconv.ParseInt(parts[1], 10, 64) // The pattern allows only what parses.
	step := map[string]int64{"": 1000, "i": 1024}[parts[3]]
	for range 2 + strings.Index("MGT", parts[2]) {
		count *= step
	}
	return count
}

func (s Store) validate() *mistake {
	const mostReplicas, leastBytes = 5, 2_000_000
	switch {
	case s.Replicas > mostReplicas:
		return wrong("replicas", "JetStream keeps at most 5 replicas")
	case s.Events.MaxSize != "" && s.Events.MaxBytes() < leastBytes:
		return wrong("maxSize", "maxSize must be a size from 2MB, such as 500MiB or 20GiB").under("events")
	case s.Events.MaxAge != 0 && s.Events.MaxAge < time.Second:
		return wrong("maxAge", "maxAge must be at least 1s").under("events")
	}
	return nil
}
