package main

import (
	"strings"
	"testing"
	"time"
)

func TestVerdict(t *testing.T) {
	start := time.Now()
	planted := finding{identity: identity{"get-storm", "faults/a"}}
	other := finding{identity: identity{"get-storm", "ordinary/b"}, Actual: "It asked twice."}
	for name, test := range map[string]struct {
		findings   []finding
		deviations []string
		passes     bool
		says       string
	}{
		"exactly the planted fault": {findings: []finding{planted}, passes: true, says: "| `get-storm` | `faults/a` | 2.5 |"},
		"a miss":                    {says: "### Missed\n\n- get-storm on faults/a"},
		"a false alarm":             {findings: []finding{planted, other}, says: "### False alarms\n\n- get-storm on ordinary/b: It asked twice."},
		"an unexpected answer":      {findings: []finding{planted}, deviations: []string{"faults/a: refused"}, says: "- faults/a: refused"},
	} {
		t.Run(name, func(t *testing.T) {
			v := verdict{
				planted:    []identity{planted.identity},
				starts:     map[identity]time.Time{planted.identity: start},
				sightings:  map[identity]sighting{planted.identity: {finding: planted, at: start.Add(2500 * time.Millisecond)}},
				findings:   test.findings,
				deviations: test.deviations,
			}
			if report := v.report(); v.passed() != test.passes || !strings.Contains(report, test.says) {
				t.Errorf("passed is %t, want %t with %q in\n%s", v.passed(), test.passes, test.says, report)
			}
		})
	}
}
