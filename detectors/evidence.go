package detectors

import (
	"cmp"
	"fmt"
)

// requestText describes a request in one line of evidence.
func requestText(verb, uri, user string, code int32, detail string) string {
	text := fmt.Sprintf("%s %s by %s -> %d", verb, uri, cmp.Or(user, "an unauthenticated caller"), code)
	if detail != "" {
		text += ": " + detail
	}
	return text
}
