package detectors_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func counting(code int32) *detectors.Detector { return selecting(detectors.Code(code)) }

func selecting(selector detectors.Selector) *detectors.Detector {
	return &detectors.Detector{
		Name:       "example",
		Thresholds: detectors.Persistence{MinRequests: 5, MinDuration: time.Minute, SlowMinutes: 20}.Thresholds(),
		NewState: func(settings detectors.Settings) detectors.State {
			describe := func(f *detectors.Finding) { f.Title, f.Actual, f.Expected, f.Fix = "t", "a", "e", "f" }
			return detectors.CountLoops(settings, describe, detectors.Pattern{Match: selector, Object: []detectors.Field{detectors.Name}})
		},
	}
}

func failing(user, agent, name string) synth.Call {
	return synth.Call{User: user, Agent: agent, Verb: "get", Resource: "pods", Name: name, Code: 500}
}

func TestReproduceTellsComponentsApart(t *testing.T) {
	log := new(synth.Log)
	for _, caller := range [][2]string{
		{"shop/web", ""}, {"shop2/web", ""}, {"clusters-a1/cpo", ""}, {"clusters-b2/cpo", ""},
		{"system:node:a", "kubelet/1"}, {"system:node:b", "web/1"}, {"system:admin", "web/1"}, {"kube:admin", "web"},
		{"system:admin", "kubectl/v1"}, {"system:admin", ""}, {"", "Go-http-client/2.0"}, {`o'x"\(1)$(id)`, "curl/8"},
	} {
		log.Repeat(0, 20*time.Second, 6, failing(caller[0], caller[1], "p"))
	}
	counts := map[string]int64{}
	for _, f := range detectortest.Run(t, counting(500), log.FS("audit.log")).Findings {
		counts[f.Component] = f.Count
	}
	expect.Equal(t, "counts", counts, map[string]int64{
		"shop/web": 6, "shop2/web": 6, "clusters-*/cpo": 12, "kubelet": 12, "web": 12, "system:admin": 12, "unauthenticated": 6, `o'x"\(1)$(id)`: 6,
	})
}

func TestHostileNameStaysText(t *testing.T) {
	name := "'; exit 3; `id` $(id) \\(1) \" {noformat} <!channel> é😀\n"
	f := detectortest.Run(t, counting(500), new(synth.Log).Repeat(0, time.Minute, 6, failing("a/b", "", name)).FS("audit.log")).One(t)
	expect.Equal(t, "name", f.Targets[0].Name, name)
	expect.Lacks(t, f.Reproduce, "`", "{noformat}", "<!channel>")
}

func TestEachRequestCountsOnce(t *testing.T) {
	log := new(synth.Log)
	for _, stage := range []string{"RequestReceived", "ResponseStarted", "ResponseComplete"} {
		call := failing("a/b", "", "p")
		call.Stage, call.AuditID = stage, "always-the-same"
		log.Repeat(0, time.Minute, 8, call)
	}
	prefixed := "tail: file truncated\nnode-1 " + strings.ReplaceAll(strings.TrimSpace(log.String()), "\n", "\nnode-1 ")
	prefixed = strings.Replace(prefixed, "}\n", "}tail: file replaced\n", 1)
	logs := fstest.MapFS{"audit.log": {Data: []byte(log.String())}, "copy.log": {Data: []byte(prefixed)}}
	expect.Equal(t, "count", detectortest.Run(t, counting(500), logs).One(t).Count, 8)

	unauthenticated := synth.Call{Agent: "agent/1", Verb: "get", Resource: "pods", Name: "p", Code: 401, Stage: "ResponseStarted"}
	expect.Equal(t, "count", detectortest.Run(t, counting(401), new(synth.Log).Repeat(0, time.Minute, 8, unauthenticated).FS("audit.log")).One(t).Count, 8)
}

func TestLongResendOfOrdinaryRequestsCountsOnce(t *testing.T) {
	var counted int64
	tally := detectors.Tally{
		Patterns: []*detectors.Pattern{{Match: detectors.Code(200)}}, Ordinary: true, Describe: func(*detectors.Finding, []detectors.Loop) {},
		Judge: func(group detectors.Group) []detectors.Loop {
			counted = group.Loops[0].Count()
			return nil
		},
	}
	detector := &detectors.Detector{Name: "d", NewState: func(detectors.Settings) detectors.State { return tally.NewState() }}
	configured, err := engine.New([]*detectors.Detector{detector}, config.Config{})
	expect.OK(t, err)
	state := configured.Detectors[0].NewDetectorState("a")
	for _, requests := range []int64{16000, 16100} {
		sent := new(auditsiftv1.Batch)
		for i := range requests {
			request := &detectors.Request{Counted: true, Component: "a/b", Verb: "get", Code: 200}
			sent.Events = append(sent.Events, &detectors.Event{TimeMicros: synth.Start.UnixMicro() + i, Request: request})
		}
		state.Observe(configured.Prepare(sent, false))
	}
	state.Judge()
	expect.Equal(t, "count", counted, 16100)
}

func TestStrayTimestampsMoveNoTimes(t *testing.T) {
	const years = 20 * 365 * 24 * time.Hour
	call := failing("a/b", "", "p")
	log := new(synth.Log).Repeat(0, time.Minute, 12, call).Call(years, call).Call(-years, call).Call(2*years, failing("c/d", "", "q"))
	f := detectortest.Run(t, counting(500), log.FS("audit.log")).One(t)
	expect.Equal(t, "count", f.Count, 14)
	expect.Equal(t, "state", f.State, "active")
	expect.Equal(t, "times", []time.Time{f.FirstSeen.AsTime(), f.LastSeen.AsTime()}, []time.Time{synth.Start, synth.Start.Add(11 * time.Minute)})
}

func TestLongLoopKeepsAShortTimelineAndEnds(t *testing.T) {
	log := new(synth.Log).Repeat(0, time.Minute, 1500, failing("a/b", "", "p")).
		Repeat(27*time.Hour, time.Minute, 20, synth.Call{User: "a/c", Verb: "get", Path: "/version"})
	f := detectortest.Run(t, counting(500), log.FS("audit.log")).One(t)
	expect.Equal(t, "state", f.State, "ended")
	expect.Equal(t, "periods", len(f.Timeline), 25)
	for _, period := range f.Timeline {
		expect.Equal(t, "period", []int64{period.Seconds, period.Count}, []int64{3600, 60})
	}
}

func TestTargetsPastAHundredAreCounted(t *testing.T) {
	log := new(synth.Log)
	for i := range 130 {
		log.Repeat(0, 20*time.Second, 5, failing("a/b", "", fmt.Sprint("p", i)))
	}
	f := detectortest.Run(t, counting(500), log.FS("audit.log")).One(t)
	expect.Equal(t, "listed and not", []int64{int64(len(f.Targets)), f.Count, f.UnlistedTargets, f.UnlistedCount}, []int64{100, 500, 30, 150})
}

func TestThresholds(t *testing.T) {
	detector := counting(500)
	settings, err := detector.Configure(map[string]string{"minDuration": "90m"})
	expect.OK(t, err)
	expect.Equal(t, "set", settings.Duration("minDuration"), 90*time.Minute)
	expect.Equal(t, "default", settings.Count("minRequests"), 5)
	expect.Equal(t, "format", settings.Format(detector.Thresholds[1]), "1h30m")
	for name, value := range map[string]string{"minRequests": "0", "minDuration": "10", "minRequest": "3"} {
		_, err := detector.Configure(map[string]string{name: value})
		expect.Contains(t, err, name)
	}
}

func TestCountingASteadyLoopAllocatesNothing(t *testing.T) {
	detector := counting(500)
	settings, err := detector.Configure(nil)
	expect.OK(t, err)
	state, pass := detector.NewState(settings), &detectors.Pass{NoCopies: true}
	event := &detectors.Event{TimeMicros: synth.Start.UnixMicro(), Request: &detectors.Request{Counted: true, Component: "a/b", Verb: "get", Name: "p", Code: 500}}
	observe := func() {
		event.TimeMicros++
		state.Observe(pass, event)
	}
	for range 5 {
		observe()
	}
	expect.Equal(t, "allocations", testing.AllocsPerRun(100, observe), 0)
}

// A selector's kinds only spare work: what it matches must be what is counted.
func TestNoRequestIsPassedOverByItsKind(t *testing.T) {
	for _, selector := range []detectors.Selector{
		detectors.Any(detectors.Verb.Is("get", "proxy"), detectors.Code(422), detectors.Selector{}),
		detectors.All(detectors.Not(detectors.Succeeded()), detectors.Verb.Is("deletecollection")),
		detectors.All(detectors.Any(detectors.ServerError(), detectors.Code(401)), detectors.Not(detectors.Verb.Is("get"))),
		detectors.Succeeded(),
	} {
		log, want := new(synth.Log), int64(0)
		for _, verb := range []string{"get", "proxy", "post", "watch", "deletecollection"} {
			for _, code := range []int{101, 200, 204, 400, 401, 403, 404, 422, 429, 500, 504} {
				log.Repeat(0, time.Minute, 5, synth.Call{User: "a/b", Verb: verb, Resource: "pods", Name: fmt.Sprint(code), Code: code})
				if selector.Matches(&detectors.Request{Verb: verb, Code: int32(code)}) {
					want += 5
				}
			}
		}
		expect.Equal(t, "count", detectortest.Run(t, selecting(selector), log.FS("audit.log")).One(t).Count, want)
	}
}

func TestTimelessTallyStillJudgesWhatItHasWaitedFor(t *testing.T) {
	tally := detectors.Tally{
		Patterns: []*detectors.Pattern{{Match: detectors.Code(500)}}, Rule: detectors.Persistence{MinRequests: 3},
		Wait: 5 * time.Minute, Timeless: true, Describe: func(*detectors.Finding, []detectors.Loop) {},
	}
	state := tally.NewState()
	passAt := func(since time.Duration) *detectors.Pass {
		now := synth.Start.Add(since)
		return &detectors.Pass{Now: now, Settled: now.Add(-detectors.Disorder), Overflowed: func(int64) {}}
	}
	for i := range int64(3) {
		state.Observe(passAt(0), &detectors.Event{TimeMicros: synth.Start.UnixMicro() + i, Request: &detectors.Request{Counted: true, Component: "a/b", Verb: "get", Code: 500}})
	}
	for _, since := range []time.Duration{0, 4 * time.Minute, 6 * time.Minute} {
		pass, isFound := passAt(since), false
		pass.Report = func(*detectors.Finding) { isFound = true }
		state.Report(pass)
		expect.Equal(t, fmt.Sprint("found after ", since), isFound, since > tally.Wait)
	}
}
