package text

import "strings"

// Path shortens a long path to its end. Five parts are enough for the pod,
// the container and the file in a must-gather.
func Path(path string) string {
	const short, longest, mostParts = 80, 150, 5
	if len(path) <= short {
		return path
	}
	parts := strings.Split(path, "/")
	kept := parts[max(0, len(parts)-mostParts):]
	// A must-gather's top folder is named for its image, digest and all.
	for len(kept) > 1 && (len(kept[0]) > short || len(strings.Join(kept, "/")) > longest) {
		kept = kept[1:]
	}
	if len(kept) == len(parts) {
		return path
	}
	return "…/" + strings.Join(kept, "/")
}
