// Package rules turns the YAML rules that users write into detectors.
//
// A rule selects requests with a CEL expression, and reports a component that makes
// count of them within window. Load compiles the text of rule files into Rules, each
// with a Detector that runs like a built-in one. A rule can also carry Examples:
// a few events, and what the rule should make of them.
//
// Like every detector, this package reads no file and runs no service. The caller
// supplies the files' contents and scans the examples' logs.
//
// Start with load.go, then read state.go for what a rule does with each request.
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

// File is the text of one rule file.
type File struct {
	// Path names the file in errors and in each rule's documentation. It is never opened.
	Path    string
	Content string
}

// Rule is a rule that has been checked and compiled.
type Rule struct {
	// Detector runs the rule.
	Detector *detectors.Detector
	// Examples are the tests that the rule's author wrote beside it. There may be none.
	Examples []Example

	place                yamlfile.Place
	match                *cel.Expression
	groupBy              []*cel.Expression
	title, expected, fix template
}

// ruleSpec is a rule as it is written in YAML.
type ruleSpec struct {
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
	Examples []exampleSpec `yaml:"examples"`
}

// Load compiles the rules in the files. No rule may share its name with another rule
// or with a built-in detector. An error names the file and the line.
func Load(files []File, builtinNames []string) ([]*Rule, error) {
	var loaded []*Rule
	for _, file := range files {
		var content struct {
			Rules []ruleSpec `yaml:"rules"`
		}
		top, err := yamlfile.Decode(file.Path, "a rule file", []byte(file.Content), &content)
		if err != nil {
			return nil, err
		}
		// An editor can leave a file empty for a moment, and that must not remove its rules.
		if content.Rules == nil {
			return nil, top.Errorf("a rule file needs a list under rules; write rules: [] for none")
		}
		for i, spec := range content.Rules {
			place := top.At("rules").Item(i)
			if err := checkName(spec.Name, builtinNames, loaded); err != nil {
				return nil, place.At("name").Errorf("%w", err)
			}
			rule, err := spec.compile(place)
			if err != nil {
				return nil, err
			}
			loaded = append(loaded, rule)
		}
	}
	return loaded, nil
}

func checkName(name string, builtinNames []string, earlier []*Rule) error {
	if name == "" {
		return errors.New("a rule needs a name")
	}
	if slices.Contains(builtinNames, name) {
		return fmt.Errorf("%s is a built-in detector's name", name)
	}
	for _, other := range earlier {
		if other.Detector.Name == name {
			return fmt.Errorf("another rule is named %s (%s)", name, other.place)
		}
	}
	return subject.CheckDetector(name)
}

func (s ruleSpec) compile(place yamlfile.Place) (*Rule, error) {
	if err := s.check(place); err != nil {
		return nil, err
	}
	rule := &Rule{place: place}
	if err := rule.compileExpressions(s); err != nil {
		return nil, err
	}
	if err := rule.compileTemplates(s); err != nil {
		return nil, err
	}
	for i, spec := range s.Examples {
		examplePlace := place.At("examples").Item(i)
		if err := spec.check(examplePlace); err != nil {
			return nil, err
		}
		rule.Examples = append(rule.Examples, Example{spec: spec, place: examplePlace})
	}
	rule.Detector = rule.newDetector(s)
	return rule, nil
}

func (s ruleSpec) check(place yamlfile.Place) error {
	requiredKeys := []struct {
		key, meaning string
		missing      bool
	}{
		{"match", "a CEL expression that selects requests", strings.TrimSpace(s.Match) == ""},
		{"count", "how many requests make a finding", s.Count == 0},
		{"window", "the time that those fall within, such as 10m", s.Window == 0},
		{"title", "what is wrong, in one line", strings.TrimSpace(s.Title) == ""},
		{"fix", "what the component's owner should do", strings.TrimSpace(s.Fix) == ""},
	}
	for _, required := range requiredKeys {
		if required.missing {
			return place.At(required.key).Errorf("the rule %s needs a %s: %s", s.Name, required.key, required.meaning)
		}
	}
	if err := checkWindow(s.Window); err != nil {
		return place.At("window").Errorf("%w", err)
	}
	if finding.SeverityRank(cmp.Or(s.Severity, auditsiftv1.SeverityWarning)) == 0 {
		return place.At("severity").Errorf("severity must be info, warning or critical, not %q", s.Severity)
	}
	return nil
}

func (r *Rule) compileExpressions(spec ruleSpec) error {
	match, err := cel.Condition(spec.Match, cel.EventOnly)
	if err != nil {
		return expressionError(r.place.At("match"), "match", err)
	}
	r.match = match
	for i, source := range spec.GroupBy {
		key, err := cel.Key(source, cel.EventOnly)
		if err != nil {
			return expressionError(r.place.At("groupBy").Item(i), "groupBy", err)
		}
		r.groupBy = append(r.groupBy, key)
	}
	return nil
}

// compileTemplates must follow compileExpressions, because a template can show a groupBy value.
func (r *Rule) compileTemplates(spec ruleSpec) (err error) {
	r.title, err = r.parseTemplate(spec.Title, r.place.At("title"))
	if err != nil {
		return err
	}
	r.expected, err = r.parseTemplate(cmp.Or(spec.Expected, defaultExpected), r.place.At("expected"))
	if err != nil {
		return err
	}
	r.fix, err = r.parseTemplate(spec.Fix, r.place.At("fix"))
	return err
}

// expressionError points at the line of the file where a CEL expression is wrong.
func expressionError(place yamlfile.Place, key string, err error) error {
	if refusal, ok := errors.AsType[*cel.CompileError](err); ok {
		return place.TextLine(refusal.Line).Errorf("%s: %s", key, refusal.Message)
	}
	return place.Errorf("%s: %w", key, err)
}
