package conditionflapping_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/conditionflapping"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, conditionflapping.Detector, gather.FS())
}

const end = 40 * time.Minute

// A source records that an operator's condition has changed.
type source func(g *synth.Gather, operator, condition, from, to string, at time.Duration)

func sentence(operator, condition, from, to string) string {
	return fmt.Sprintf("Status for clusteroperator/%s changed: %s changed from %s to %s", operator, condition, from, to)
}

func inLog(g *synth.Gather, operator, condition, from, to string, at time.Duration) {
	g.Pod(operator+"/operator").Say(at, synth.Info, `Event(v1.ObjectReference{Kind:"Deployment"}): type: 'Normal' reason: 'OperatorStatusChanged' `+sentence(operator, condition, from, to))
}

func inEvent(g *synth.Gather, operator, condition, from, to string, at time.Duration) {
	g.Manifest(fmt.Sprintf(`{"apiVersion":"v1","kind":"Event","metadata":{"namespace":%q,"name":"e%d"},"involvedObject":{"name":"operator"},"lastTimestamp":%q,"message":%q}`,
		operator, at, synth.Stamp(at), sentence(operator, condition, from, to)))
}

func statusWrite(operator, condition, status string, since time.Duration) synth.Call {
	return synth.Call{
		User: operator + "/operator", Verb: "update", Resource: "clusteroperators.config.openshift.io/status", Name: operator,
		Request: fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"status":%q,"lastTransitionTime":%q}]}}`, condition, status, synth.Stamp(since)),
	}
}

func inWrites(g *synth.Gather, operator, condition, _, to string, at time.Duration) {
	g.Audit().Repeat(at, 10*time.Second, 2, statusWrite(operator, condition, to, at))
}

func inAll(g *synth.Gather, operator, condition, from, to string, at time.Duration) {
	for _, each := range []source{inLog, inEvent, inWrites} {
		each(g, operator, condition, from, to, at)
	}
}

var sources = map[string]source{"log": inLog, "Events": inEvent, "writes": inWrites, "all of them": inAll}

// flap changes a condition every two minutes.
func (record source) flap(g *synth.Gather, operator, condition string, from, until time.Duration) {
	before, after := "True", "False"
	for at := from; at <= until; at += 2 * time.Minute {
		record(g, operator, condition, before, after, at)
		before, after = after, before
	}
}

func TestEverySourceGivesOneFinding(t *testing.T) {
	for name, record := range sources {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			record.flap(gather, "storage", "Available", 0, end)
			f := run(t, gather).One(t)
			expect.Equal(t, "component", f.Component, "clusteroperator/storage")
			expect.Equal(t, "count", f.Count, 21)
			expect.Equal(t, "title", f.Title, "The storage operator keeps changing Available on a settled cluster")
			expect.Contains(t, f.Actual, "21 times in 40 min")
			expect.Contains(t, f.Fix, "once at the end of a sync")
		})
	}
}

func TestTwoOperatorsAreNotMany(t *testing.T) {
	gather := synth.NewGather(end)
	for _, operator := range []string{"storage", "dns"} {
		source(inAll).flap(gather, operator, "Available", 0, end)
	}
	expect.Equal(t, "findings", len(run(t, gather).Findings), 2)
}

func TestSeveralConditionsAreOneFinding(t *testing.T) {
	gather := synth.NewGather(end)
	for _, condition := range []string{"Progressing", "Available"} {
		source(inLog).flap(gather, "storage", condition, 0, end)
	}
	expect.Contains(t, run(t, gather).One(t).Title, "Available and Progressing")
}

func TestFlappingOfHoursStaysAFindingOnceItStops(t *testing.T) {
	gather := synth.NewGather(7 * time.Hour)
	source(inLog).flap(gather, "storage", "Progressing", 0, 5*time.Hour)
	f := run(t, gather).One(t)
	expect.Equal(t, "state and undercounted", fmt.Sprint(f.State, " ", f.Undercounted), "ended true")
}

func TestNearMissesInEverySource(t *testing.T) {
	for name, write := range map[string]func(*synth.Gather, source){
		"an upgrade": func(g *synth.Gather, record source) { record.flap(g.Upgrade(0, end), "storage", "Available", 0, end) },
		"an outage":  func(g *synth.Gather, record source) { record.flap(g.Unrest(0, end), "storage", "Available", 0, end) },
		"many operators at once": func(g *synth.Gather, record source) {
			for _, operator := range []string{"storage", "dns", "console"} {
				record.flap(g, operator, "Progressing", 0, end)
			}
		},
		"one rollout":       func(g *synth.Gather, record source) { record.flap(g, "storage", "Progressing", end-6*time.Minute, end) },
		"changes that stop": func(g *synth.Gather, record source) { record.flap(g, "storage", "Available", 0, 20*time.Minute) },
		"another condition": func(g *synth.Gather, record source) { record.flap(g, "storage", "Upgradeable", 0, end) },
	} {
		for kind, record := range sources {
			t.Run(name+" in "+kind, func(t *testing.T) {
				gather := synth.NewGather(end)
				write(gather, record)
				run(t, gather).Quiet(t)
			})
		}
	}
}

func TestMessageThatChangesAlone(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("storage/operator").Keep(0, end, time.Minute, synth.Info, `Status for clusteroperator/storage changed: Degraded message changed from "1 pod" to "2 pods"`)
	gather.Audit().Repeat(0, time.Minute, 40, statusWrite("storage", "Degraded", "True", 0))
	run(t, gather).Quiet(t)
}
