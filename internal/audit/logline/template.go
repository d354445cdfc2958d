package logline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
)

const (
	// Mask stands in a template for whatever varies.
	Mask = "*"
	// errorLabel separates an entry's text from its error in a template.
	errorLabel = " error="

	maxTemplateBytes = 400
	// maxMaskedBytes bounds the work for a message that dumps a whole object.
	maxMaskedBytes = 4 << 10
)

// Template returns what a log entry has in common with its repeats in any cluster. For example,
// "pod web failed after 3s" gives "pod * failed after *". cause is a structured entry's error field, or empty.
// Fingerprints are made from the result, so the result for a given message must never change.
func Template(message, cause string) string {
	template := maskVariableParts(message)
	if cause != "" {
		template += errorLabel + maskVariableParts(cause)
	}
	return text.Clip(template, maxTemplateBytes)
}

// TemplateError returns the part of a template that comes from the error field, or the whole template if there was no such field.
func TemplateError(template string) string {
	if _, cause, found := strings.Cut(template, errorLabel); found {
		return cause
	}
	return template
}

// WithoutName masks each mention in text of the object that an entry is about, which is NAME or NAMESPACE/NAME.
// [Template] cannot do that alone, because a name can look like any other word.
func WithoutName(text, object string) string {
	name := object[strings.LastIndex(object, "/")+1:]
	if name == "" || !strings.Contains(text, name) {
		return text
	}
	words := strings.Split(text, " ")
	for i, word := range words {
		if strings.TrimRight(word, ":,.;") == name {
			words[i] = Mask + word[len(name):]
		}
	}
	return strings.Join(words, " ")
}

// literalRun matches a stretch of text that no log format escapes.
var literalRun = regexp.MustCompile(`[A-Za-z][A-Za-z0-9 _.,:()/-]*[A-Za-z0-9]`)

// Literals returns the longest stretches of a template that every line with that template contains
// unchanged, in whatever format the line is written.
func Literals(template string) []string {
	const maxLiterals, shortest = 4, 4
	runs := literalRun.FindAllString(strings.Replace(template, errorLabel, Mask, 1), -1)
	runs = slices.DeleteFunc(runs, func(run string) bool { return len(run) < shortest })
	slices.SortStableFunc(runs, func(a, b string) int { return len(b) - len(a) })
	runs = slices.Compact(runs)
	return runs[:min(len(runs), maxLiterals)]
}
