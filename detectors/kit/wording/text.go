// Package wording writes the parts of a finding's text, so that all detectors
// word counts, times and objects alike. A typical Describe function is:
//
//	f.Title = wording.ShortComponent(f.Component) + " keeps reading " + wording.Resources(f)
//	f.Actual = fmt.Sprintf("%s reads %s: %s.", f.Component, wording.Objects(f.Targets), wording.RequestRate(f))
//
// The results are for people to read, and a later release may word them better.
// Do not put them in a finding's Component or Template, which identify it.
package wording

import (
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/audit/jq"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
)

// Values for a finding's Unit, which says what its Count counts. A finding with
// no Unit counts requests.
const (
	LogLineUnit = finding.LogLineUnit
	ObjectUnit  = finding.ObjectUnit
	RestartUnit = finding.RestartUnit
)

// Count writes a number with a noun whose plural ends in s: "1 request" or "3,898 requests".
func Count[N int | int64](n N, noun string) string { return text.Count(n, noun) }

// Estimate writes a count of instances, replicas or variants. Such a count is exact
// only below 32, so a larger one is rounded: "roughly 1,200".
func Estimate(count int) string {
	const exactBelow = 32
	if count < exactBelow {
		return text.Number(count)
	}
	step := 10
	for count/step >= 100 {
		step *= 10
	}
	return "roughly " + text.Number((count+step/2)/step*step)
}

// Duration writes the two largest units of a duration: "33 h 31 min".
func Duration(d time.Duration) string { return text.Duration(d) }

// List writes "a, b and c". If there are more items than limit, it writes "a, b, c and 4 more".
func List(items []string, limit int) string { return text.List(items, limit) }

// Clip cuts s to at most limit bytes, on a character boundary, and marks the cut with an ellipsis.
func Clip(s string, limit int) string { return text.Clip(s, limit) }

// StringLiteral quotes s as a JSON string in plain ASCII, which jq and YAML read
// too. Characters that are special in a shell's single quotes, Markdown, HTML or
// Jira become \u escapes, so text from a log can safely go into a command or a manifest.
func StringLiteral(s string) string { return jq.String(s) }

// Distinct returns one property of each item, in the items' order and without repeats.
func Distinct[T any](items []T, property func(T) string) (values []string) {
	for _, item := range items {
		if value := property(item); !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// Sentences joins the sentence that a function gives for each item, such as the
// remedy for each loop. It leaves out repeats and empty sentences, and keeps the first four.
func Sentences[T any](items []T, sentenceFor func(T) string) string {
	const maxSentences = 4
	sentences := slices.DeleteFunc(Distinct(items, sentenceFor), func(sentence string) bool { return sentence == "" })
	return strings.Join(sentences[:min(len(sentences), maxSentences)], " ")
}
