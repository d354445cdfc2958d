package config

import (
	"slices"
	"strings"
)

// GlobAllows reports whether a pattern is empty, or matches one of the candidates.
func GlobAllows(pattern string, candidates ...string) bool {
	return pattern == "" || slices.ContainsFunc(candidates, func(text string) bool { return matches(pattern, text) })
}

// GlobAllowsComponent also allows two components, "a + b", if it does either.
func GlobAllowsComponent(pattern, name string) bool {
	return pattern == "" || GlobAllows(pattern, append(strings.Split(name, " + "), name)...)
}

// matches is not path.Match, whose * stops at the / in a component's name.
func matches(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == text
	}
	text, found := strings.CutPrefix(text, parts[0])
	for i := 1; found && i < len(parts)-1; i++ {
		_, text, found = strings.Cut(text, parts[i])
	}
	return found && strings.HasSuffix(text, parts[len(parts)-1])
}
