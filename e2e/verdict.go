package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// verdict compares what was planted with what was found.
type verdict struct {
	level    auditLevel
	duration time.Duration
	planted  []identity
	starts   map[identity]time.Time
	// findings were there at the end. sightings also has the findings that came and went.
	findings   []finding
	sightings  map[identity]sighting
	deviations []string
}

func (v *verdict) passed() bool {
	return len(v.misses())+len(v.falseAlarms())+len(v.deviations) == 0
}

func (v *verdict) foundAtEnd(id identity) bool {
	return slices.ContainsFunc(v.findings, func(f finding) bool { return f.identity == id })
}

func (v *verdict) misses() (lines []string) {
	for _, id := range v.planted {
		_, started := v.starts[id]
		first, seen := v.sightings[id]
		switch {
		case v.foundAtEnd(id):
		case !started:
			lines = append(lines, id.String()+": the fault never started")
		case seen:
			lines = append(lines, id.String()+": found, but gone by the end: "+first.Actual)
		default:
			lines = append(lines, id.String())
		}
	}
	return lines
}

func (v *verdict) falseAlarms() (lines []string) {
	for _, f := range v.findings {
		if !slices.Contains(v.planted, f.identity) {
			lines = append(lines, f.String()+": "+f.Actual)
		}
	}
	return lines
}

// transientAlarms do not fail a run: an effect can be reported just before the cause that explains it.
func (v *verdict) transientAlarms() (lines []string) {
	for id, first := range v.sightings {
		if !slices.Contains(v.planted, id) && !v.foundAtEnd(id) {
			lines = append(lines, id.String()+": "+first.Actual)
		}
	}
	slices.Sort(lines)
	return lines
}

// report returns the verdict as Markdown.
func (v *verdict) report() string {
	var text strings.Builder
	fmt.Fprintf(&text, "## Level %s, faults for %s\n\n| detector | component | seconds to fire |\n|---|---|---|\n", v.level, v.duration)
	for _, id := range v.planted {
		seconds := "missed"
		if start, started := v.starts[id]; started && v.foundAtEnd(id) {
			seconds = fmt.Sprintf("%.1f", v.sightings[id].at.Sub(start).Seconds())
		}
		fmt.Fprintf(&text, "| `%s` | `%s` | %s |\n", id.Detector, id.Component, seconds)
	}
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "\n### %s\n\n- %s\n", title, strings.Join(lines, "\n- "))
		}
	}
	section("Missed", v.misses())
	section("False alarms", v.falseAlarms())
	section("Clients that did not go to plan", v.deviations)
	section("Raised for a while, and gone by the end", v.transientAlarms())
	if v.passed() {
		fmt.Fprintf(&text, "\nAll %d faults were found, and nothing else.\n", len(v.planted))
	}
	return text.String()
}
