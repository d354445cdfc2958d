// Package jq writes untrusted values into jq programs.
package jq

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// String writes a jq string literal in plain ASCII. Whatever means something to
// a shell's single quotes, Markdown, HTML or Jira's markup becomes a \u escape,
// so that no output format has to alter the command to show it.
func String(text string) string {
	var literal strings.Builder
	literal.WriteByte('"')
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < ' ' || unit > '~' || strings.ContainsRune("\"\\'`{}<>&!", rune(unit)) {
			fmt.Fprintf(&literal, `\u%04x`, unit)
		} else {
			literal.WriteRune(rune(unit))
		}
	}
	literal.WriteByte('"')
	return literal.String()
}

// Strings writes literals with commas between them.
func Strings(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = String(text)
	}
	return strings.Join(literals, ", ")
}
