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

// facts are what a template can show: a finding, and its busiest target.
type facts struct {
	finding *detectors.Finding
	loop    detectors.Loop
	state   *state
}

func (f facts) count() int64     { return f.finding.Count + f.finding.UnlistedCount }
func (f facts) key(i int) string { return f.loop.Get(f.state.keyFields[i]) }

// A template is text with {{placeholders}}, in parts. It has no loops or calls,
// so every mistake in it shows at load.
type template []part

type part func(facts) string

func ofTarget(field detectors.Field) part { return func(f facts) string { return f.loop.Get(field) } }

var placeholders = map[string]part{
	"component":              func(f facts) string { return f.finding.Component },
	"count":                  func(f facts) string { return text.Number(f.count()) },
	"threshold":              func(f facts) string { return text.Number(f.state.limit.count) },
	"window":                 func(f facts) string { return text.Duration(f.state.limit.window) },
	"target":                 func(f facts) string { return finding.Object(f.loop.Target()) },
	"verb":                   ofTarget(detectors.Verb),
	"objectRef.apiGroup":     ofTarget(detectors.APIGroup),
	"objectRef.resource":     ofTarget(detectors.Resource),
	"objectRef.subresource":  ofTarget(detectors.Subresource),
	"objectRef.namespace":    ofTarget(detectors.Namespace),
	"responseStatus.code":    ofTarget(code),
	"responseStatus.message": func(f facts) string { return f.loop.Latest().Message },
	"requestURI":             func(f facts) string { return f.loop.Latest().Uri },
	"user.username":          func(f facts) string { return f.loop.Latest().Username },
}

func (t template) fill(with facts) string {
	var phrase strings.Builder
	for i := 0; i < len(t) && phrase.Len() <= maxTextBytes; i++ {
		phrase.WriteString(t[i](with))
	}
	return text.Clip(strings.TrimSpace(phrase.String()), maxTextBytes)
}

func (r *Rule) parseTemplate(source string, place yamlfile.Place) (parsed template, err error) {
	literal := func(phrase string) { parsed = append(parsed, func(facts) string { return phrase }) }
	for rest := source; rest != ""; {
		phrase, opened, found := strings.Cut(rest, "{{")
		if literal(phrase); !found {
			break
		}
		if rest, found = strings.CutPrefix(opened, "{{"); found {
			literal("{{")
			continue
		}
		at := place.TextLine(1 + strings.Count(source[:len(source)-len(opened)], "\n"))
		name, after, closed := strings.Cut(opened, "}}")
		if !closed {
			return nil, at.Errorf("{{ has no }}; write {{{{ for the braces themselves")
		}
		value, err := r.placeholder(strings.TrimSpace(name))
		if err != nil {
			return nil, at.Errorf("%w", err)
		}
		// What comes from a log adds no line to a fix, where an indented one reads as code.
		parsed, rest = append(parsed, func(f facts) string { return text.Clip(text.Line(value(f)), maxKeyBytes) }), after
	}
	return parsed, nil
}

func (r *Rule) placeholder(name string) (part, error) {
	if known := placeholders[name]; known != nil {
		return known, nil
	}
	if name == "objectRef.name" && r.keepsNames() {
		return ofTarget(detectors.Name), nil
	}
	key, err := cel.Key(name, cel.EventOnly)
	if err != nil {
		return nil, fmt.Errorf("there is no placeholder {{%s}}; there are %s, and each item of groupBy",
			name, strings.Join(slices.Sorted(maps.Keys(placeholders)), ", "))
	}
	if i := slices.IndexFunc(r.groupBy, func(other *cel.Expression) bool { return other.String() == key.String() }); i >= 0 {
		return func(f facts) string { return f.key(i) }, nil
	}
	return nil, fmt.Errorf("{{%s}} can differ among the requests that are counted together; add it to groupBy", name)
}
