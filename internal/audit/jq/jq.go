// Package jq quotes untrusted text for the jq programs in findings' reproduce commands.
package jq

import (
	"fmt"
	"strings"
	"unicode/utf16"
)

// String returns text as a jq string literal in plain ASCII. Each character that means
// something to a shell's single quotes, Markdown, HTML or Jira's markup becomes a \u escape,
// so no output format has to alter the command in order to show it.
func String(text string) string {
	var literal strings.Builder
	literal.WriteByte('"')
	for _, codeUnit := range utf16.Encode([]rune(text)) {
		if codeUnit < ' ' || codeUnit > '~' || strings.ContainsRune("\"\\'`{}<>&!", rune(codeUnit)) {
			fmt.Fprintf(&literal, `\u%04x`, codeUnit)
		} else {
			literal.WriteRune(rune(codeUnit))
		}
	}
	literal.WriteByte('"')
	return literal.String()
}

// Strings returns the [String] of each text, separated by commas.
func Strings(texts []string) string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = String(text)
	}
	return strings.Join(literals, ", ")
}
