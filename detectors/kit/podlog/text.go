package podlog

import (
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/logline"
	"github.com/auditsift/auditsift/internal/text"
)

// UnnamedTest is the Test of a line from a test failure that was pasted without the name of its test.
const UnnamedTest = logline.PastedFailure

// Template returns a message with * in place of what varies between its repeats, such as
// names, numbers and addresses. Every [Line] comes with its own template, so this is for
// a part of a message. The result for a message never changes, and can go into a finding's Template.
func Template(message string) string { return logline.Template(message, "") }

// TemplateLiterals returns the longest texts that every line with a template contains
// as they are, in whatever format the line is written. They suit a rule's SearchWords.
func TemplateLiterals(template string) []string { return logline.Literals(template) }

// TemplateError returns the part of a template that comes from a structured line's error
// field. If there is no such part, it returns the whole template.
func TemplateError(template string) string { return logline.TemplateError(template) }

// ShortTemplate cuts a template to a length that suits a title, between words if it can.
func ShortTemplate(template string) string {
	const maxBytes = 80
	if len(template) <= maxBytes {
		return template
	}
	clipped := strings.TrimSuffix(text.Clip(template, maxBytes), "…")
	if end := strings.LastIndexByte(clipped, ' '); end > maxBytes/2 {
		clipped = clipped[:end]
	}
	return clipped + "…"
}

// Excerpt returns the most telling line of a message, cut short enough to quote in a
// sentence. That is the first line, except that a Python traceback gives its last line,
// and an error that klog puts below its entry is joined to the entry.
func Excerpt(message string) string {
	const maxBytes = 300
	line, _, _ := strings.Cut(message, "\n")
	if strings.HasPrefix(line, logline.TracebackOpening) {
		line = message[strings.LastIndexByte(message, '\n')+1:]
	} else if strings.HasSuffix(line, "=<") {
		line = strings.Join(strings.Fields(message), " ")
	}
	return text.Clip(strings.TrimSpace(line), maxBytes)
}

// LineRate says how many lines a finding counts, and how often they came: "2,288 lines
// in 49 min, about 47 a minute".
func LineRate(f *detectors.Finding) string {
	span := f.LastSeen.AsTime().Sub(f.FirstSeen.AsTime())
	rate := text.Count(f.Count, "line")
	if span < time.Minute {
		return rate
	}
	rate += " in " + text.Duration(span)
	if perMinute := int64(float64(f.Count)/span.Minutes() + 0.5); perMinute >= 2 {
		rate += ", about " + text.Number(perMinute) + " a minute"
	}
	return rate
}
