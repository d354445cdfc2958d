package text

import "strings"

// ShortPath shortens a long path to its last few parts, and marks the cut with an ellipsis.
func ShortPath(path string) string {
	const (
		// A path of up to shortBytes is never shortened.
		shortBytes = 80
		maxBytes   = 150
		// Five parts are enough for the pod, the container and the file in a must-gather.
		maxParts = 5
	)
	if len(path) <= shortBytes {
		return path
	}
	parts := strings.Split(path, "/")
	kept := parts[max(0, len(parts)-maxParts):]
	// A must-gather's top folder can be very long, because its name includes the image's digest.
	for len(kept) > 1 && (len(kept[0]) > shortBytes || len(strings.Join(kept, "/")) > maxBytes) {
		kept = kept[1:]
	}
	if len(kept) == len(parts) {
		return path
	}
	return "…/" + strings.Join(kept, "/")
}
