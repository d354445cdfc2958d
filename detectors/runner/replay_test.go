package runner_test

import (
	"strings"
	"testing"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// seeker counts the log lines that are one of its words.
type seeker struct {
	Count        int64
	words, title string
}

func (s *seeker) Observe(_ *detectors.Pass, event *detectors.Event) {
	if strings.Contains(s.words, event.Log.Message) {
		s.Count++
	}
}

func (s *seeker) Report(pass *detectors.Pass) {
	if s.Count > 0 {
		pass.Report(&detectors.Finding{Component: "c", Title: s.title, Count: s.Count})
	}
}

func seeking(words, title string) *detectors.Detector {
	return &detectors.Detector{Name: "rule", Definition: words, NewState: func(detectors.Settings) detectors.State { return &seeker{words: words, title: title} }}
}

func (p pipeline) reloadable(all ...*detectors.Detector) (running brokertest.Running, replace runner.Replace) {
	running = p.Run(config.Config{}, func(env service.Env) (built service.Service, err error) {
		built, replace, err = runner.Reloadable(env, all)
		return built, err
	})
	return running, replace
}

// awaitRule waits for the finding that a tracker would keep, and allows no revision to go back.
func (p pipeline) awaitRule(cluster, state, title string, count int64) {
	p.t.Helper()
	expect.Eventually(p.t, "the finding in "+cluster+" is "+state+" "+title, func() bool {
		latest := new(auditsiftv1.Finding)
		for sequence := uint64(1); ; sequence++ {
			message, err := p.Bus.Findings.GetMsg(p.t.Context(), sequence)
			if err != nil {
				return latest.State == state && latest.Title == title && latest.Count == count
			}
			if message.Subject == subject.Findings(cluster, "rule") {
				next, err := wire.DecodeJSON[auditsiftv1.Finding](message.Data)
				expect.OK(p.t, err)
				if next.Revision < latest.Revision {
					p.t.Fatalf("revision %d follows %d", next.Revision, latest.Revision)
				}
				latest = next
			}
		}
	})
}

func TestReloadReplaysOnlyWhatHasChanged(t *testing.T) {
	p := start(t)
	running, replace := p.reloadable(counting("d", 0))
	read := func(detector string) uint64 {
		return running.Counter(`auditsift_detect_events_total{detector="` + detector + `"}`)
	}
	p.send("a", "x", "y", "y")
	p.send("b", "x")
	p.await("b", "d", "active", 1)

	expect.OK(t, replace([]*detectors.Detector{counting("d", 0), seeking("x", "first")}))
	p.awaitRule("a", "active", "first", 1)
	p.awaitRule("b", "active", "first", 1)

	expect.OK(t, replace([]*detectors.Detector{counting("d", 0), seeking("x", "reworded")}))
	p.awaitRule("a", "active", "reworded", 1)
	expect.Equal(t, "events read for one replay", read("rule"), 4)

	expect.OK(t, replace([]*detectors.Detector{counting("d", 0), seeking("y", "redefined")}))
	p.awaitRule("a", "active", "redefined", 2)
	p.awaitRule("b", "withdrawn", "", 0)
	expect.Equal(t, "events read by the detector that did not change", read("d"), 4)

	expect.Contains(t, replace([]*detectors.Detector{seeking("x", ""), seeking("y", "")}), "two detectors are named rule")
	p.send("a", "y")
	p.awaitRule("a", "active", "redefined", 3)
}

func TestRedefinitionWithdrawsWhatHasExpired(t *testing.T) {
	p := start(t)
	first := p.run(config.Config{}, seeking("x", "first"))
	p.send("a", "x")
	p.awaitRule("a", "active", "first", 1)
	expect.OK(t, first.Stop())
	expect.OK(t, p.Bus.Events.Purge(t.Context()))

	p.run(config.Config{}, seeking("y", "second"))
	p.awaitRule("a", "withdrawn", "", 0)
	p.send("a", "y")
	p.awaitRule("a", "active", "second", 1)
}

func TestNewStateVersionWithdrawsWhatNoLongerStands(t *testing.T) {
	p := start(t)
	first := p.detect(0, "d")
	p.send("a", "x")
	p.await("a", "d", "active", 1)
	expect.OK(t, first.Stop())
	stricter := seeking("y", "")
	stricter.Name, stricter.Definition, stricter.StateVersion = "d", "", 1
	p.run(config.Config{}, stricter)
	p.await("a", "d", "withdrawn", 0)
}
