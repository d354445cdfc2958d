package config

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"time"
)

// Notify adjusts when problems are filed and when updates are sent.
type Notify struct {
	// Gather is how long a problem must stay unchanged before auditsift files or
	// updates it. The default is 3s.
	Gather time.Duration `yaml:"gather"`
	// Digest is the least time between two updates on a problem that spreads or
	// worsens. The default is 1h.
	Digest time.Duration `yaml:"digest"`
	// MaxNewPerHour is how many new problems each sink gets in an hour. The default
	// is 50. A sink that feeds a program, such as a webhook, has no cap.
	MaxNewPerHour int `yaml:"maxNewPerHour"`
	// SilentAfter is how long a cluster can send nothing before auditsift announces
	// that the cluster is silent. The default is 15m.
	SilentAfter time.Duration `yaml:"silentAfter"`
	// Hold keeps every problem from being filed until someone asks for it.
	Hold bool `yaml:"hold"`
}

// WithDefaults returns the settings with a default in each field that was left out.
func (n Notify) WithDefaults() Notify {
	n.Gather = cmp.Or(n.Gather, 3*time.Second)
	n.Digest = cmp.Or(n.Digest, time.Hour)
	n.MaxNewPerHour = cmp.Or(n.MaxNewPerHour, 50)
	n.SilentAfter = cmp.Or(n.SilentAfter, 15*time.Minute)
	return n
}

// Sink is one place that problems are sent to. It has exactly one integration's block.
//
// To give a new integration a block, add a pointer field here whose type implements
// [sinkBlock]. The field's yaml key becomes the sink's kind.
type Sink struct {
	// Name is what deliveries are recorded under, so a renamed sink is a new sink.
	Name    string   `yaml:"name"`
	Jira    *Jira    `yaml:"jira"`
	Slack   *Slack   `yaml:"slack"`
	Webhook *Webhook `yaml:"webhook"`
	// Timeout bounds one call. The default is 20s.
	Timeout time.Duration `yaml:"timeout"`
}

// sinkBlock is the settings of one integration.
type sinkBlock interface {
	// validate returns the first value that cannot be used, or nil.
	validate() *mistake
	// credential says where the integration's secret is kept.
	credential() Secret
}

// blocks returns the kinds of sink that exist, in the order of Sink's fields, and
// the blocks that this sink has, by kind.
func (s Sink) blocks() (kinds []string, present map[string]sinkBlock) {
	present = map[string]sinkBlock{}
	for field, value := range reflect.ValueOf(s).Fields() {
		block, isBlock := reflect.TypeAssert[sinkBlock](value)
		if !isBlock {
			continue
		}
		kind := field.Tag.Get("yaml")
		kinds = append(kinds, kind)
		if !value.IsNil() {
			present[kind] = block
		}
	}
	return kinds, present
}

// block returns the kind and the settings of a valid sink's only block.
func (s Sink) block() (string, sinkBlock) {
	_, present := s.blocks()
	for kind, block := range present {
		return kind, block
	}
	return "", nil
}

// SinkKinds returns the key of every integration's block, such as "jira".
func SinkKinds() []string {
	kinds, _ := Sink{}.blocks()
	return kinds
}

// Kind returns the key of the sink's block, such as "jira".
func (s Sink) Kind() string {
	kind, _ := s.block()
	return kind
}

// CallTimeout returns Timeout, or its default.
func (s Sink) CallTimeout() time.Duration { return cmp.Or(s.Timeout, 20*time.Second) }

// credential says where the sink's secret is kept.
func (s Sink) credential() Secret {
	_, block := s.block()
	return block.credential()
}

func (s Sink) validate() *mistake {
	if s.Name == "" {
		return wrong("name", "a sink needs a name")
	}
	kinds, present := s.blocks()
	if len(present) != 1 {
		last := len(kinds) - 1
		choices := strings.Join(kinds[:last], ", ") + " and " + kinds[last]
		return wrong("name", fmt.Sprintf("sink %q needs exactly one of %s", s.Name, choices))
	}
	kind, block := s.block()
	return block.validate().under(kind)
}

// isWebAddress reports whether address is an http or https URL with no credentials in it.
func isWebAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != "" && parsed.User == nil
}

// countSet returns how many of the values are not their type's zero value.
func countSet[T comparable](values ...T) int {
	var unset T
	count := 0
	for _, value := range values {
		if value != unset {
			count++
		}
	}
	return count
}
