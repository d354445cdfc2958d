package config

import "cmp"

// RateLimit is how fast each cluster may send to one HTTP intake.
type RateLimit struct {
	// EventsPerSecond is the sustained rate. The default is 10,000.
	EventsPerSecond int `yaml:"eventsPerSecond"`
	// Burst is how many events a cluster that has been quiet may send at once. The default is 2,000,000.
	Burst int `yaml:"burst"`
}

// OrDefault returns the limit with a default in each field that was left out.
func (r RateLimit) OrDefault() RateLimit {
	return RateLimit{EventsPerSecond: cmp.Or(r.EventsPerSecond, 10_000), Burst: cmp.Or(r.Burst, 2_000_000)}
}
