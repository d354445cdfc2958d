// Package rules makes detectors of the YAML rules that users write, and runs the
// examples that those carry.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/audit/cel"
	"github.com/auditsift/auditsift/internal/config/yamlfile"
	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// spec is a rule as it is written.
type spec struct {
	Name     string        `yaml:"name"`
	Summary  string        `yaml:"summary"`
	Severity string        `yaml:"severity"`
	Match    string        `yaml:"match"`
	GroupBy  []string      `yaml:"groupBy"`
	Count    int           `yaml:"count"`
	Window   time.Duration `yaml:"window"`
	Title    string        `yaml:"title"`
	Expected string        `yaml:"expected"`
	Fix      string        `yaml:"fix"`
	Examples []Example     `yaml:"examples"`
}

// Rule is a rule that has been checked.
type Rule struct {
	Detector *detectors.Detector
	Examples []Example

	place                yamlfile.Place
	match                *cel.Expression
	groupBy              []*cel.Expression
	title, expected, fix template
}

// Load compiles the rules. None may have a built-in detector's name. An error
// names the file and line.
func (f Files) Load(builtins []string) (all []*Rule, err error) {
	for _, each := range f.files {
		var content struct {
			Rules []spec `yaml:"rules"`
		}
		top, err := yamlfile.Decode(each.path, "a rule file", []byte(each.content), &content)
		if err != nil {
			return nil, err
		}
		// An editor can leave a file empty for a moment, and that must not remove its rules.
		if content.Rules == nil {
			return nil, top.Errorf("a rule file needs a list under rules; write rules: [] for none")
		}
		for i, written := range content.Rules {
			place := top.At("rules").Item(i)
			if err := checkName(written.Name, builtins, all); err != nil {
				return nil, place.At("name").Errorf("%w", err)
			}
			rule, err := written.compile(place)
			if err != nil {
				return nil, err
			}
			all = append(all, rule)
		}
	}
	return all, nil
}

func checkName(name string, builtins []string, earlier []*Rule) error {
	if name == "" {
		return errors.New("a rule needs a name")
	}
	if slices.Contains(builtins, name) {
		return fmt.Errorf("%s is a built-in detector's name", name)
	}
	if i := slices.IndexFunc(earlier, func(other *Rule) bool { return other.Detector.Name == name }); i >= 0 {
		return fmt.Errorf("another rule is named %s (%s)", name, earlier[i].place)
	}
	return subject.CheckDetector(name)
}

func (s spec) compile(place yamlfile.Place) (r *Rule, err error) {
	if err := s.check(place); err != nil {
		return nil, err
	}
	r = &Rule{place: place, Examples: s.Examples}
	if r.match, err = cel.Condition(s.Match, cel.EventOnly); err != nil {
		return nil, expressionError(place.At("match"), "match", err)
	}
	for i, source := range s.GroupBy {
		key, err := cel.Key(source, cel.EventOnly)
		if err != nil {
			return nil, expressionError(place.At("groupBy").Item(i), "groupBy", err)
		}
		r.groupBy = append(r.groupBy, key)
	}
	for _, text := range []struct {
		key, source string
		into        *template
	}{{"title", s.Title, &r.title}, {"expected", cmp.Or(s.Expected, defaultExpected), &r.expected}, {"fix", s.Fix, &r.fix}} {
		if *text.into, err = r.parseTemplate(text.source, place.At(text.key)); err != nil {
			return nil, err
		}
	}
	for i := range r.Examples {
		if err := r.Examples[i].check(place.At("examples").Item(i)); err != nil {
			return nil, err
		}
	}
	r.Detector = r.detector(s)
	return r, nil
}

func (s spec) check(place yamlfile.Place) error {
	for _, required := range []struct {
		key, meaning string
		missing      bool
	}{
		{"match", "a CEL expression that selects requests", strings.TrimSpace(s.Match) == ""},
		{"count", "how many requests make a finding", s.Count == 0},
		{"window", "the time that those fall within, such as 10m", s.Window == 0},
		{"title", "what is wrong, in one line", strings.TrimSpace(s.Title) == ""},
		{"fix", "what the component's owner should do", strings.TrimSpace(s.Fix) == ""},
	} {
		if required.missing {
			return place.At(required.key).Errorf("the rule %s needs a %s: %s", s.Name, required.key, required.meaning)
		}
	}
	if err := checkWindow(s.Window); err != nil {
		return place.At("window").Errorf("%w", err)
	}
	if finding.Rank(cmp.Or(s.Severity, auditsiftv1.SeverityWarning)) == 0 {
		return place.At("severity").Errorf("severity must be info, warning or critical, not %q", s.Severity)
	}
	return nil
}

func expressionError(place yamlfile.Place, key string, err error) error {
	if mistake, ok := errors.AsType[*cel.Mistake](err); ok {
		return place.TextLine(mistake.Line).Errorf("%s: %s", key, mistake.Message)
	}
	return place.Errorf("%s: %w", key, err)
}
