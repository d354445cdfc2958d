package runner_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// tallier counts log lines until one says "innocent", and panics on "poison".
type tallier struct {
	Count    int64
	Innocent bool
}

func (s *tallier) Observe(_ *detectors.Pass, event *detectors.Event) {
	if event.Log.Message == "poison" {
		panic("poisoned")
	}
	s.Count, s.Innocent = s.Count+1, s.Innocent || event.Log.Message == "innocent"
}

func (s *tallier) Report(pass *detectors.Pass) {
	if !s.Innocent {
		pass.Report(&detectors.Finding{Component: "c", Title: "t", Count: s.Count})
	}
}

type pipeline struct {
	*brokertest.Broker
	t *testing.T
}

func start(t *testing.T) pipeline {
	t.Helper()
	t.Parallel()
	return pipeline{brokertest.Start(t), t}
}

func counting(name string, version int) *detectors.Detector {
	return &detectors.Detector{Name: name, StateVersion: version, NewState: func(detectors.Settings) detectors.State { return new(tallier) }}
}

func (p pipeline) detect(version int, names ...string) brokertest.Running {
	var all []*detectors.Detector
	for _, name := range names {
		all = append(all, counting(name, version))
	}
	return p.run(config.Config{}, all...)
}

func (p pipeline) run(settings config.Config, all ...*detectors.Detector) brokertest.Running {
	return p.Run(settings, func(env service.Env) (service.Service, error) { return runner.Service(env, all) })
}

func (p pipeline) send(cluster string, messages ...string) {
	p.t.Helper()
	next := &auditsiftv1.Batch{Input: &auditsiftv1.Input{LogLines: int64(len(messages))}}
	for _, message := range messages {
		next.Events = append(next.Events, &detectors.Event{TimeMicros: time.Now().UnixMicro(), Log: &auditsiftv1.LogLine{Message: message}})
	}
	_, err := p.Bus.PublishBatch(p.t.Context(), cluster, "", next)
	expect.OK(p.t, err)
}

func (p pipeline) await(cluster, detector, state string, count int64) {
	p.t.Helper()
	expect.Eventually(p.t, fmt.Sprintf("%s in %s is %s with count %d", detector, cluster, state, count), func() bool {
		message, err := p.Bus.Findings.GetLastMsgForSubject(p.t.Context(), subject.Findings(cluster, detector))
		if err != nil {
			return false
		}
		f, err := wire.DecodeJSON[auditsiftv1.Finding](message.Data)
		expect.OK(p.t, err)
		if f.Count > count && state == "active" {
			p.t.Fatalf("counted %d of %d", f.Count, count)
		}
		return f.State == state && f.Count == count
	})
}

func TestRestartResumesAndALateDetectorReplays(t *testing.T) {
	p := start(t)
	first := p.detect(0, "early")
	p.send("a", "x", "x")
	p.await("a", "early", "active", 2)
	expect.OK(t, first.Stop())

	p.send("a", "x")
	second := p.detect(0, "early", "late")
	p.await("a", "early", "active", 3)
	p.await("a", "late", "active", 3)
	expect.Equal(t, "events that the early one read again", second.Counter(`auditsift_detect_events_total{detector="early"}`), 1)
	snapshots, err := p.Bus.Snapshots.List(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "snapshots kept", len(snapshots), 2)
}

func TestFindingIsWithdrawnAcrossARestart(t *testing.T) {
	p := start(t)
	first := p.detect(0, "d")
	p.send("a", "x")
	p.await("a", "d", "active", 1)
	expect.OK(t, first.Stop())
	p.send("a", "innocent")
	p.detect(0, "d")
	p.await("a", "d", "withdrawn", 0)
}

func TestExemptionWithdrawsWithoutAReplay(t *testing.T) {
	p := start(t)
	first := p.detect(0, "d")
	p.send("a", "x")
	p.await("a", "d", "active", 1)
	expect.OK(t, first.Stop())

	exempting := p.run(config.Config{Exemptions: []config.Exemption{{Component: "c"}}}, counting("d", 0))
	p.await("a", "d", "withdrawn", 0)
	expect.Equal(t, "events read again", exempting.Counter(`auditsift_detect_events_total{detector="d"}`), 0)
	expect.OK(t, exempting.Stop())

	p.detect(0, "d")
	p.await("a", "d", "active", 1)
}

func TestReplicasShareShardsAndTakeOver(t *testing.T) {
	p := start(t)
	round := func(count int64) {
		for i := range 40 {
			p.send(fmt.Sprint("cluster-", i), "x")
		}
		for i := range 40 {
			p.await(fmt.Sprint("cluster-", i), "d", "active", count)
		}
	}
	first := p.detect(0, "d")
	round(1)
	second := p.detect(0, "d")
	round(2)
	expect.Eventually(t, "they hold 32 shards between them", func() bool {
		held := func(r brokertest.Running) float64 {
			return r.Env.Metrics.GetOrCreateGauge("auditsift_detect_shards", nil).Get()
		}
		return held(first) > 0 && held(second) > 0 && held(first)+held(second) == subject.Shards
	})
	expect.OK(t, first.Stop())
	round(3)
}

func TestPausedOwnerCannotOverwriteItsSuccessor(t *testing.T) {
	p := start(t)
	running := p.detect(0, "d")
	p.send("a", "x")
	p.await("a", "d", "active", 1)
	// Writing the key is all that a successor's claim does.
	for shard := range subject.Shards {
		expect.OK(t, bus.Modify(t.Context(), p.Bus.Checkpoints, fmt.Sprint("d.", shard), func(old []byte) []byte { return old }))
	}
	p.send("a", "x")
	p.await("a", "d", "active", 2)
	expect.Eventually(t, "it starts again from the checkpoint", func() bool { return running.Counter("auditsift_detect_restarts_total") == 1 })
}

func TestBrokerRestartChangesNoCount(t *testing.T) {
	p := start(t)
	p.detect(0, "d")
	p.send("a", "x")
	p.await("a", "d", "active", 1)
	p.send("a", "x")
	p.Stop()
	p.Resume()
	p.send("a", "x")
	p.await("a", "d", "active", 3)
}

func TestStateVersions(t *testing.T) {
	p := start(t)
	old := p.detect(1, "d")
	p.send("a", "x")
	p.await("a", "d", "active", 1)
	expect.OK(t, old.Stop())

	p.send("a", "x")
	upgraded := p.detect(2, "d")
	p.await("a", "d", "active", 2)
	expect.Equal(t, "events read after the upgrade", upgraded.Counter(`auditsift_detect_events_total{detector="d"}`), 2)
	expect.OK(t, upgraded.Stop())

	downgraded := p.detect(1, "d")
	<-downgraded.Ended
	expect.Contains(t, downgraded.Stop(), "upgrade auditsift")
}

func TestPoisonIsCountedAndPassed(t *testing.T) {
	p := start(t)
	p.detect(0, "d")
	_, err := p.Bus.JetStream.PublishMsg(t.Context(), &nats.Msg{Subject: subject.Events("a"), Data: []byte("not a batch")})
	expect.OK(t, err)
	p.send("a", "x", "poison", "x")
	p.await("a", "d", "active", 2)
	var record json.RawMessage
	expect.Eventually(t, "the cluster is recorded", func() bool {
		record, _, _ = bus.Get(t.Context(), p.Bus.Clusters, "a")
		cluster, _ := wire.DecodeJSON[auditsiftv1.Cluster](record)
		return cluster.Revision == 2
	})
	expect.Contains(t, string(record), `"unreadable-batch":1`, "it failed on 1 event: poisoned")
}

// Only the checkpoint's list of announced findings can tell the next owner of this one.
func TestFindingAnnouncedAfterTheLastSnapshotIsWithdrawn(t *testing.T) {
	p := start(t)
	p.send("a", "innocent")
	for shard := range subject.Shards {
		f := &auditsiftv1.Finding{Component: "c"}
		finding.Identify(f, "a", "d")
		value := fmt.Sprintf(`{"announced":[{"cluster":"a","id":%q,"component":"c"}]}`, f.Id)
		if _, err := p.Bus.Events.GetLastMsgForSubject(t.Context(), subject.Shard(shard)); err == nil {
			_, err = p.Bus.Checkpoints.PutString(t.Context(), fmt.Sprint("d.", shard), value)
			expect.OK(t, err)
		}
	}
	p.detect(0, "d")
	p.await("a", "d", "withdrawn", 0)
}
