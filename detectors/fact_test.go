package detectors_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// observer is a State that calls a function for each event.
type observer struct {
	observe func(*detectors.Pass, *detectors.Event)
}

func (o *observer) Observe(pass *detectors.Pass, event *detectors.Event) { o.observe(pass, event) }
func (*observer) Report(*detectors.Pass)                                 {}

// observeAll gives one batch to all the states at the same time, and returns what each reports.
func observeAll(t *testing.T, events []*detectors.Event, states ...detectors.State) []engine.Verdict {
	t.Helper()
	var all []*detectors.Detector
	for i, state := range states {
		newState := func(detectors.Settings) detectors.State { return state }
		all = append(all, &detectors.Detector{Name: string(rune('a' + i)), NewState: newState})
	}
	configured, err := engine.New(all, config.Config{})
	expect.OK(t, err)
	batch := configured.Prepare(&auditsiftv1.Batch{Events: events}, false)
	verdicts := make([]engine.Verdict, len(states))
	var running sync.WaitGroup
	for i, detector := range configured.Detectors {
		running.Go(func() {
			state := detector.NewDetectorState("test")
			state.Observe(batch)
			verdicts[i] = state.Judge()
		})
	}
	running.Wait()
	return verdicts
}

func logLines(messages ...string) (events []*detectors.Event) {
	for _, message := range messages {
		events = append(events, &detectors.Event{Log: &auditsiftv1.LogLine{Message: message}})
	}
	return events
}

func requestAt(second int, verb string) *detectors.Event {
	return &detectors.Event{
		TimeMicros: synth.Start.Add(time.Duration(second) * time.Second).UnixMicro(),
		Request:    &detectors.Request{Component: "a/b", Verb: verb, Code: 200, Counted: true},
	}
}

func TestFactIsWorkedOutOnceForAllDetectors(t *testing.T) {
	var calls, total atomic.Int64
	length := detectors.NewFact(detectors.LogLines, func(event *detectors.Event) int64 {
		calls.Add(1)
		return int64(len(event.Log.Message))
	})
	reader := &observer{func(pass *detectors.Pass, event *detectors.Event) {
		if event.Log != nil {
			copied := *pass
			total.Add(length.Of(&copied, event))
		}
	}}
	observeAll(t, append(logLines("a", "bb", "cccc"), requestAt(0, "get")), reader, reader, reader)
	expect.Equal(t, "calls", calls.Load(), 3)
	expect.Equal(t, "sum of the values", total.Load(), 3*7)
}

func TestFactOfAnEventThatTheDriverDoesNotKnow(t *testing.T) {
	message := detectors.NewFact(detectors.LogLines, func(event *detectors.Event) string { return event.Log.Message })
	other := logLines("other")[0]
	expect.Equal(t, "with a Pass made by hand", message.Of(new(detectors.Pass), other), "other")

	var got string
	observeAll(t, logLines("own"), &observer{func(pass *detectors.Pass, _ *detectors.Event) { got = message.Of(pass, other) }})
	expect.Equal(t, "while another event is observed", got, "other")
}

func TestFactThatPanicsCostsOnlyItsEvent(t *testing.T) {
	initial := detectors.NewFact(detectors.LogLines, func(event *detectors.Event) byte { return event.Log.Message[0] })
	var got []byte
	verdicts := observeAll(t, logLines("a", "", "c"), &observer{func(pass *detectors.Pass, event *detectors.Event) {
		got = append(got, initial.Of(pass, event))
	}})
	expect.Equal(t, "values", string(got), "ac")
	expect.Contains(t, verdicts[0].BlindSpots, "failed on 1 event")
}

// disguiser gives each request a new audit ID before the State that it wraps sees the
// request. That State can then recognize a copy only by the identity that the engine shares.
type disguiser struct {
	detectors.State

	lastID string
}

func (d *disguiser) Observe(pass *detectors.Pass, event *detectors.Event) {
	d.lastID += "x"
	event.Request.AuditId = d.lastID
	d.State.Observe(pass, event)
}

func TestWrappedTallyGetsTheSharedFacts(t *testing.T) {
	tally := detectors.Tally{
		Patterns: []*detectors.Pattern{{Match: detectors.Verb.Is("get")}},
		Judge:    func(group detectors.Group) []detectors.Loop { return group.Loops },
		Describe: func(*detectors.Finding, []detectors.Loop) {},
	}
	twice := []*detectors.Event{requestAt(0, "get"), requestAt(1, "get"), requestAt(0, "get"), requestAt(1, "get")}
	verdicts := observeAll(t, twice, &disguiser{State: tally.NewState()})
	expect.Equal(t, "count", verdicts[0].Findings[0].Count, 2)
}

type readerOfGets struct{ observer }

func (*readerOfGets) Reads() detectors.EventKinds { return detectors.Verb.Is("get").Kinds() }

func TestSelectiveStateIsGivenOnlyWhatItReads(t *testing.T) {
	var verbs []string
	note := func(_ *detectors.Pass, event *detectors.Event) { verbs = append(verbs, event.Request.GetVerb()) }
	observeAll(t, append(logLines("a"), requestAt(0, "get"), requestAt(1, "list")), &readerOfGets{observer{note}})
	expect.Equal(t, "verbs", verbs, []string{"get"})
}
