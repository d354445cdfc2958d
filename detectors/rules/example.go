package rules

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/config/yamlfile"
	"github.com/auditsift/auditsift/internal/text"
)

// Example is a test that is written beside a rule: some events, and what the rule
// should make of them.
type Example struct {
	spec  exampleSpec
	place yamlfile.Place
}

// exampleSpec is an example as it is written in YAML.
type exampleSpec struct {
	Name   string  `yaml:"name"`
	Events []event `yaml:"events"`
	// Expect is expectQuiet or expectFinding.
	Expect string `yaml:"expect"`
	// Component, Count and Title describe the expected finding. Each is checked only if it is set.
	Component string `yaml:"component"`
	Count     int    `yaml:"count"`
	Title     string `yaml:"title"`
}

// The values of an example's expect key.
const (
	expectQuiet   = "quiet"
	expectFinding = "finding"
)

func (s exampleSpec) check(place yamlfile.Place) error {
	switch {
	case s.Name == "":
		return place.Errorf("an example needs a name")
	case len(s.Events) == 0:
		return place.At("events").Errorf("an example needs events")
	case s.Expect != expectQuiet && s.Expect != expectFinding:
		return place.At("expect").Errorf("an example needs expect: quiet or expect: finding")
	case s.Expect == expectQuiet && (s.Component != "" || s.Title != "" || s.Count != 0):
		return place.At("expect").Errorf("component, count and title go with expect: finding")
	}
	for i, each := range s.Events {
		if err := each.check(place.At("events").Item(i)); err != nil {
			return err
		}
	}
	return nil
}

// Name returns the name that the rule's author gave the example.
func (e Example) Name() string { return e.spec.Name }

// ScanFunc runs one rule over an audit log of JSON lines. It returns the findings,
// and the reason for each blind spot.
type ScanFunc func(auditLog []byte) (findings []*detectors.Finding, blindSpots []string, err error)

// Run writes the example's events as an audit log, has scan run the rule over that log,
// and compares the outcome with the expected one. The failure is empty if the example
// passes. Otherwise it says where the example is written, what it wanted and what it got.
func (e Example) Run(scan ScanFunc) (failure string, err error) {
	log, err := auditLog(e.spec.Events)
	if err != nil {
		return "", e.cannotRun(err)
	}
	findings, blindSpots, err := scan(log)
	if err != nil {
		return "", e.cannotRun(err)
	}
	if e.spec.isMetBy(findings) && len(blindSpots) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%s\nwanted %s\ngot    %s", e.place, e.spec.wanted(), describeOutcome(findings, blindSpots)), nil
}

func (e Example) cannotRun(cause error) error {
	return e.place.Errorf("cannot run the example: %w", cause)
}

func auditLog(events []event) ([]byte, error) {
	var log bytes.Buffer
	for i, each := range events {
		if err := each.write(&log, i); err != nil {
			return nil, err
		}
	}
	return log.Bytes(), nil
}

func (s exampleSpec) isMetBy(findings []*detectors.Finding) bool {
	if s.Expect == expectQuiet {
		return len(findings) == 0
	}
	if len(findings) != 1 {
		return false
	}
	f := findings[0]
	return (s.Component == "" || s.Component == f.Component) &&
		(s.Title == "" || oneLine(s.Title) == f.Title) &&
		(s.Count == 0 || int64(s.Count) == totalCount(f))
}

func (s exampleSpec) wanted() string {
	if s.Expect == expectQuiet {
		return "no finding"
	}
	return describeFinding(s.Component, int64(s.Count), oneLine(s.Title))
}

func describeOutcome(findings []*detectors.Finding, blindSpots []string) string {
	const maxListed = 5
	var parts []string
	for _, f := range findings {
		parts = append(parts, describeFinding(f.Component, totalCount(f), f.Title))
	}
	if len(parts) == 0 {
		parts = append(parts, "no finding")
	}
	for _, reason := range blindSpots {
		parts = append(parts, "a blind spot: "+reason)
	}
	return text.List(parts, maxListed)
}

// describeFinding leaves out each argument that is empty or zero.
func describeFinding(component string, count int64, title string) string {
	words := []string{"one finding"}
	if component != "" {
		words = append(words, "on "+component)
	}
	if count != 0 {
		words = append(words, "of "+text.Count(count, "request"))
	}
	if title != "" {
		words = append(words, fmt.Sprintf("titled %q", title))
	}
	return strings.Join(words, " ")
}

// totalCount counts a finding's requests, including those to targets that it does not list.
func totalCount(f *detectors.Finding) int64 { return f.Count + f.UnlistedCount }
