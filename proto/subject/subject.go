// Package subject names auditsift's NATS streams, subjects and headers.
//
// A cluster's name becomes one subject token: a-z, 0-9 and "-" stand for
// themselves, and every other byte is "_" and two lower-case hex digits, so
// "Prod.eu" is "_50rod_2eeu".
package subject

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The streams that store the events and findings subjects.
const (
	EventsStream   = "EVENTS"
	FindingsStream = "FINDINGS"
)

// The headers of a batch, and the values that this release writes.
const (
	SchemaHeader   = "Auditsift-Schema"
	Schema         = "1"
	EncodingHeader = "Auditsift-Encoding"
	EncodingZstd   = "zstd"
)

// Shards is how many shards the events stream has. The stream appends a
// cluster's shard to the subject as it stores a batch.
const Shards = 32

const (
	eventsPrefix    = "auditsift.events."
	rawPrefix       = "auditsift.raw."
	findingsPrefix  = "auditsift.findings."
	maxClusterBytes = 253
)

// Wildcards for what is published to each stream.
const (
	AllEvents   = eventsPrefix + "*"
	AllFindings = findingsPrefix + "*.*"
)

// AllRaw is the wildcard for auditsift.raw.<cluster>, where a shipper can publish logs
// in any form that the HTTP intake accepts.
const AllRaw = rawPrefix + ">"

// ParseRaw returns the cluster of a raw subject. Shippers cannot escape a name, so a
// token that is not a validly escaped name is taken as it stands, dots included.
func ParseRaw(subject string) (cluster string, err error) {
	token := strings.TrimPrefix(subject, rawPrefix)
	if cluster, err := unescape(token); err == nil {
		return cluster, nil
	}
	return token, CheckCluster(token)
}

// Events is the subject to which a cluster's batches are published.
func Events(cluster string) string { return eventsPrefix + Escape(cluster) }

// Shard is the consumer filter for one shard of the events stream.
func Shard(shard int) string { return AllEvents + "." + strconv.Itoa(shard) }

// Findings is the subject for one detector's findings in one cluster.
func Findings(cluster, detector string) string {
	return findingsPrefix + Escape(cluster) + "." + detector
}

// ParseEvents returns the cluster of an events subject, with or without its shard.
func ParseEvents(subject string) (cluster string, err error) {
	cluster, _, err = parse(subject, eventsPrefix)
	return cluster, err
}

// ParseFindings is the inverse of [Findings].
func ParseFindings(subject string) (cluster, detector string, err error) {
	cluster, detector, err = parse(subject, findingsPrefix)
	if err != nil {
		return "", "", err
	}
	return cluster, detector, CheckDetector(detector)
}

// parse returns the cluster that follows a prefix in a subject, and the tokens after the cluster.
func parse(subject, prefix string) (cluster, rest string, err error) {
	tokens, ok := strings.CutPrefix(subject, prefix)
	if !ok {
		return "", "", fmt.Errorf("subject %q does not start with %q", subject, prefix)
	}
	token, rest, _ := strings.Cut(tokens, ".")
	cluster, err = unescape(token)
	return cluster, rest, err
}

// CheckCluster returns an error unless a name is valid for a cluster: 1 to 253 bytes of
// UTF-8 with no control characters.
func CheckCluster(name string) error {
	switch {
	case name == "":
		return errors.New("the cluster name is empty")
	case len(name) > maxClusterBytes:
		return fmt.Errorf("the cluster name is longer than %d bytes", maxClusterBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the cluster name %q is not printable text", name)
	}
	return nil
}

// CheckDetector returns an error unless a name is valid for a detector: 1 to 63 of a-z, 0-9 and "-".
func CheckDetector(name string) error {
	if name == "" || len(name) > 63 || Escape(name) != name {
		return fmt.Errorf("the detector name %q must be 1 to 63 of a-z, 0-9 and -", name)
	}
	return nil
}

// Escape turns a name into a token that is safe in a subject and in a key.
func Escape(name string) string {
	var token strings.Builder
	for _, b := range []byte(name) {
		if b == '-' || 'a' <= b && b <= 'z' || '0' <= b && b <= '9' {
			token.WriteByte(b)
		} else {
			fmt.Fprintf(&token, "_%02x", b)
		}
	}
	return token.String()
}

// unescape is the inverse of Escape. It accepts only what Escape writes, because two
// tokens for one name would put one cluster in two shards.
func unescape(token string) (string, error) {
	parts := strings.Split(token, "_")
	for i, part := range parts[1:] {
		digits := min(2, len(part))
		b, _ := hex.DecodeString(part[:digits]) // Bad digits fail the round trip below.
		parts[i+1] = string(b) + part[digits:]
	}
	name := strings.Join(parts, "")
	if Escape(name) != token {
		return "", fmt.Errorf("%q is not an escaped cluster name", token)
	}
	return name, CheckCluster(name)
}
