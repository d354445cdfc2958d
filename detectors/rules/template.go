package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/cel"
	"github.com/auditsift/auditsift/internal/config/yamlfile"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
)

// template is a rule's title, expected or fix: text with {{placeholders}}, split into parts.
// It has no loops or calls, so every mistake in it is found when the rule is loaded.
type template []templatePart

// templatePart gives the text of one literal or one placeholder.
type templatePart func(templateData) string

// templateData is what a template can show.
type templateData struct {
	finding *detectors.Finding
	// busiest is the loop of the finding's busiest target.
	busiest detectors.Loop
	state   *state
}

func (d templateData) groupByValue(index int) string { return d.busiest.Get(d.state.keyFields[index]) }

// placeholders are those that every rule can use. See also [Rule.placeholder].
var placeholders = map[string]templatePart{
	"component":              func(d templateData) string { return d.finding.Component },
	"count":                  func(d templateData) string { return text.Number(totalCount(d.finding)) },
	"threshold":              func(d templateData) string { return text.Number(d.state.limit.count) },
	"window":                 func(d templateData) string { return text.Duration(d.state.limit.window) },
	"target":                 func(d templateData) string { return finding.Object(d.busiest.Target()) },
	"verb":                   fieldPart(detectors.Verb),
	"objectRef.apiGroup":     fieldPart(detectors.APIGroup),
	"objectRef.resource":     fieldPart(detectors.Resource),
	"objectRef.subresource":  fieldPart(detectors.Subresource),
	"objectRef.namespace":    fieldPart(detectors.Namespace),
	"responseStatus.code":    fieldPart(responseCode),
	"responseStatus.message": func(d templateData) string { return d.busiest.Latest().Message },
	"requestURI":             func(d templateData) string { return d.busiest.Latest().Uri },
	"user.username":          func(d templateData) string { return d.busiest.Latest().Username },
}

func fieldPart(field detectors.Field) templatePart {
	return func(d templateData) string { return d.busiest.Get(field) }
}

func literalPart(literal string) templatePart {
	return func(templateData) string { return literal }
}

// singleLinePart keeps a placeholder's value short and on one line. Text from a log must
// add no line to a fix, where an indented line is shown as code.
func singleLinePart(value templatePart) templatePart {
	return func(d templateData) string { return text.Clip(text.SafeLine(value(d)), maxKeyBytes) }
}

// fill returns the template's text, clipped to maxTextBytes.
func (t template) fill(data templateData) string {
	var filled strings.Builder
	for _, part := range t {
		if filled.Len() > maxTextBytes {
			break
		}
		filled.WriteString(part(data))
	}
	return text.Clip(strings.TrimSpace(filled.String()), maxTextBytes)
}

// parseTemplate splits a template into its parts. In the source, {{{{ stands for {{.
func (r *Rule) parseTemplate(source string, place yamlfile.Place) (template, error) {
	var parsed template
	rest := source
	for rest != "" {
		literal, afterOpening, found := strings.Cut(rest, "{{")
		parsed = append(parsed, literalPart(literal))
		if !found {
			break
		}
		if afterEscape, isEscape := strings.CutPrefix(afterOpening, "{{"); isEscape {
			parsed = append(parsed, literalPart("{{"))
			rest = afterEscape
			continue
		}

		consumed := source[:len(source)-len(afterOpening)]
		line := place.TextLine(1 + strings.Count(consumed, "\n"))
		name, afterClosing, closed := strings.Cut(afterOpening, "}}")
		if !closed {
			return nil, line.Errorf("{{ has no }}; write {{{{ for the braces themselves")
		}
		value, err := r.placeholder(strings.TrimSpace(name))
		if err != nil {
			return nil, line.Errorf("%w", err)
		}
		parsed = append(parsed, singleLinePart(value))
		rest = afterClosing
	}
	return parsed, nil
}

// placeholder returns the part for a name in braces. Besides the fixed placeholders, a rule
// can show each of its groupBy expressions, and objectRef.name if its expressions read that.
func (r *Rule) placeholder(name string) (templatePart, error) {
	if known := placeholders[name]; known != nil {
		return known, nil
	}
	if name == "objectRef.name" && r.readsObjectName() {
		return fieldPart(detectors.Name), nil
	}
	key, err := cel.Key(name, cel.EventOnly)
	if err != nil {
		return nil, fmt.Errorf("there is no placeholder {{%s}}; there are %s, and each item of groupBy",
			name, strings.Join(slices.Sorted(maps.Keys(placeholders)), ", "))
	}
	for i, groupBy := range r.groupBy {
		if groupBy.String() == key.String() {
			return func(d templateData) string { return d.groupByValue(i) }, nil
		}
	}
	return nil, fmt.Errorf("{{%s}} can differ among the requests that are counted together; add it to groupBy", name)
}
