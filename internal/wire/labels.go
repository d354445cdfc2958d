package wire

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxLabels          = 32
	maxLabelValueBytes = 253
)

var labelKey = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,127}$`)

// ParseLabels reads a cluster's labels from key=value pairs. It fails on an invalid label, and on too many.
func ParseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || !ValidLabel(key, value) {
			return nil, fmt.Errorf("label %q must be key=value, such as platform=aws, "+
				"with a key of letters, digits and ._/- and a value of at most %d bytes", pair, maxLabelValueBytes)
		}
		labels[key] = value
	}
	if len(labels) > maxLabels {
		return nil, fmt.Errorf("%d labels are more than the limit of %d", len(labels), maxLabels)
	}
	return labels, nil
}

// ValidLabel reports whether a cluster can have this label.
func ValidLabel(key, value string) bool {
	return labelKey.MatchString(key) && len(value) <= maxLabelValueBytes && utf8.ValidString(value)
}

// MergeLabels copies the valid labels of from to into. Once into has as many labels as a
// cluster can have, it only updates the keys that into already has.
func MergeLabels(into, from map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if _, known := into[key]; ValidLabel(key, from[key]) && (known || len(into) < maxLabels) {
			into[key] = from[key]
		}
	}
}
