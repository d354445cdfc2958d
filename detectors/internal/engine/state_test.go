package engine_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// lastSeen blames whoever a log line names.
type lastSeen struct{ Micros map[string]int64 }

func (s *lastSeen) Observe(_ *detectors.Pass, event *detectors.Event) {
	if name := event.Log.GetMessage(); name != "" {
		s.Micros[name] = event.TimeMicros
	}
}

func (s *lastSeen) Report(pass *detectors.Pass) {
	for name, micros := range s.Micros {
		pass.Report(&detectors.Finding{Component: name, LastSeen: timestamppb.New(time.UnixMicro(micros))})
	}
}

// observed saves and loads the state after every batch.
func observed(t *testing.T, batches ...*auditsiftv1.Batch) *engine.DetectorState {
	t.Helper()
	configured, err := engine.New([]*detectors.Detector{{
		Name: "last-seen", NewState: func(detectors.Settings) detectors.State { return &lastSeen{map[string]int64{}} },
	}}, config.Config{})
	expect.OK(t, err)
	state := configured.Detectors[0].NewDetectorState("c")
	for _, next := range batches {
		state.Observe(configured.Prepare(next, false))
		saved, err := json.Marshal(state)
		expect.OK(t, err)
		state = configured.Detectors[0].NewDetectorState("c")
		expect.OK(t, json.Unmarshal(saved, state))
	}
	return state
}

// logged is ten minutes of lines that name a component.
func logged(fromMinute int, component, version string) *auditsiftv1.Batch {
	next := &auditsiftv1.Batch{Labels: map[string]string{"version": version}}
	for i := range 10 {
		at := synth.Start.Add(time.Duration(fromMinute+i) * time.Minute)
		next.Events = append(next.Events, &detectors.Event{TimeMicros: at.UnixMicro(), Log: &auditsiftv1.LogLine{Message: component}})
	}
	return next
}

func inferred(next *auditsiftv1.Batch) *auditsiftv1.Batch {
	next.Labels, next.InferredLabels = nil, next.Labels
	return next
}

func TestFindingHasTheVersionOfItsLastOccurrence(t *testing.T) {
	type batches = []*auditsiftv1.Batch
	turns := batches{logged(0, "a", "4.12")}
	for i := range 100 {
		turns = append(turns, logged(100+10*i, "b", fmt.Sprint("4.", 13+i%2)))
	}
	for name, test := range map[string]struct {
		batches batches
		want    map[string]string
	}{
		"cured":              {batches{logged(0, "a", "4.13"), logged(10, "b", "4.14"), logged(20, "c", "4.15")}, map[string]string{"a": "4.13", "b": "4.14", "c": "4.15"}},
		"goes on":            {batches{logged(0, "a", "4.13"), logged(10, "a", "4.14")}, map[string]string{"a": "4.14"}},
		"inferred":           {batches{inferred(logged(0, "a", "1.29")), inferred(logged(10, "b", "1.30"))}, map[string]string{"a": "1.29", "b": "1.30"}},
		"given at last":      {batches{inferred(logged(0, "a", "1.26")), logged(10, "b", "4.13")}, map[string]string{"a": "4.13", "b": "4.13"}},
		"corrected":          {batches{logged(0, "a", "4.31"), {Labels: map[string]string{"version": "4.13"}, EndOfInput: true}}, map[string]string{"a": "4.13"}},
		"rolled back":        {batches{logged(0, "a", "4.13"), logged(100, "b", "4.14"), logged(200, "c", "4.13")}, map[string]string{"a": "4.13", "b": "4.14", "c": "4.13"}},
		"servers take turns": {turns, map[string]string{"a": "4.12", "b": "4.14"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := map[string]string{}
			for _, f := range observed(t, test.batches...).Judge().Findings {
				got[f.Component] = f.Labels["version"]
			}
			expect.Equal(t, "versions", got, test.want)
		})
	}
}

func TestPastVersionsAreBounded(t *testing.T) {
	var upgrades []*auditsiftv1.Batch
	for i := range 100 {
		upgrades = append(upgrades, logged(10*i, "a", fmt.Sprint("4.13.", i)))
	}
	state := observed(t, upgrades...)
	expect.Equal(t, "remembered", len(state.PastVersions["version"]), 32)
	expect.Equal(t, "the cluster's own", state.Cluster().Labels["version"], "4.13.99")
}

func TestFirstEvent(t *testing.T) {
	stray := logged(-1_000_000, "", "")
	stray.Events = stray.Events[:1]
	expect.Equal(t, "of pod logs", observed(t, stray, logged(0, "", ""), logged(600, "", "")).Cluster().FirstEvent.AsTime(), synth.Start)

	audit := logged(600, "", "")
	for _, event := range audit.Events {
		event.Log, event.Request = nil, &detectors.Request{Counted: true}
	}
	expect.Equal(t, "of a shorter audit log", observed(t, logged(0, "", ""), audit).Cluster().FirstEvent.AsTime(), synth.Start.Add(10*time.Hour))
}
