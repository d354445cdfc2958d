package config

import "cmp"

// RateLimit is how fast each cluster may send to one HTTP intake.
type RateLimit struct {
	EventsPerSecond int `yaml:"eventsPerSecond"`
	// Burst is how many events a cluster that has been quiet may send at once.
	Burst int `yaml:"burst"`
}

// OrDefault fills in what was left out.
func (r RateLimit) OrDefault() RateLimit {
	return RateLimit{EventsPerSecond: cmp.Or(r.EventsPerSecond, 10_000), Burst: cmp.Or(r.Burst, 2_000_000)}
}
