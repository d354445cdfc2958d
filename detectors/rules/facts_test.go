package rules

import (
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// disguiser gives each request a new audit ID before the rule sees the request.
// The rule can then recognize a copy only by the identity that the engine shares.
type disguiser struct {
	detectors.State

	lastID string
}

func (d *disguiser) Observe(pass *detectors.Pass, event *detectors.Event) {
	d.lastID += "x"
	event.Request.AuditId = d.lastID
	d.State.Observe(pass, event)
}

func TestRuleGetsTheSharedFacts(t *testing.T) {
	rule := ruleOf(t).Detector
	disguised := *rule
	disguised.NewState = func(settings detectors.Settings) detectors.State { return &disguiser{State: rule.NewState(settings)} }
	scanner, err := runner.NewScanner([]*detectors.Detector{&disguised}, config.Config{})
	expect.OK(t, err)

	twice := new(auditsiftv1.Batch)
	for i := range 20 {
		twice.Events = append(twice.Events, &detectors.Event{
			TimeMicros: synth.Start.Add(time.Duration(i%10) * time.Second).UnixMicro(),
			Request:    &detectors.Request{Component: "a/b", Verb: "create", Counted: true},
		})
	}
	scanner.Add("test", twice)
	expect.Equal(t, "count", scanner.Finish().Findings[0].Count, 10)
}
