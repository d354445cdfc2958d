package config

import (
	"slices"
	"strings"
)

// GlobAllows reports whether a pattern matches any of the candidates. In a pattern,
// * stands for any text. An empty pattern is no condition, and allows everything.
func GlobAllows(pattern string, candidates ...string) bool {
	return pattern == "" || slices.ContainsFunc(candidates, func(text string) bool { return globMatches(pattern, text) })
}

// GlobAllowsComponent is [GlobAllows] for a component's name. A name of two components,
// "a + b", is also allowed if the pattern matches either of them.
func GlobAllowsComponent(pattern, name string) bool {
	return pattern == "" || GlobAllows(pattern, append(strings.Split(name, " + "), name)...)
}

// globMatches is used in place of path.Match, whose * stops at the / in a component's name.
func globMatches(pattern, text string) bool {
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
