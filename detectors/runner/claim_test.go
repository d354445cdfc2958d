package runner

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/bootstrapremoval"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// That bootstrap had not ended rests on no other API server's log saying so.
func TestVerdictFromAbsenceWaitsForSilence(t *testing.T) {
	configured, err := engine.New([]*detectors.Detector{bootstrapremoval.Detector}, config.Config{})
	expect.OK(t, err)
	arrival := time.Now()
	for endOfInput, wait := range map[bool]time.Duration{true: nextBatchWait, false: detectors.Disorder} {
		c := &claim{Configured: configured.Detectors[0], clusters: map[string]*clusterState{}}
		c.observe("a", configured.Prepare(&auditsiftv1.Batch{EndOfInput: endOfInput, Events: []*detectors.Event{
			{TimeMicros: 1e15, Request: &detectors.Request{Counted: true, Verb: "get", Resource: "configmaps", Namespace: "kube-system", Name: "bootstrap", Code: 404}},
			{TimeMicros: 1e15 + 1e6, Request: &detectors.Request{Counted: true, Verb: "delete", Resource: "machines", ApiGroup: "machine.openshift.io", Name: "x-master-0", Code: 200}},
		}}, false), 1, arrival)
		c.settleSilentClusters(arrival.Add(wait - time.Second))
		expect.Equal(t, "found early", c.judge(), false)
		c.settleSilentClusters(arrival.Add(wait + time.Second))
		expect.Equal(t, "found once settled", c.judge(), true)
	}
}

type accuser struct{}

func (*accuser) Observe(*detectors.Pass, *detectors.Event) {}
func (*accuser) Report(pass *detectors.Pass)               { pass.Report(&detectors.Finding{Component: "c"}) }

// accusing makes a detector an accuser named d, and the only one of an engine.
func accusing(t *testing.T, detector detectors.Detector) *engine.Engine {
	t.Helper()
	detector.Name, detector.NewState = "d", func(detectors.Settings) detectors.State { return new(accuser) }
	configured, err := engine.New([]*detectors.Detector{&detector}, config.Config{})
	expect.OK(t, err)
	return configured
}

// workerOfThreeBatches is for the shard of the cluster a.
func workerOfThreeBatches(t *testing.T) *worker {
	t.Helper()
	store := brokertest.Start(t).Bus
	for range 3 {
		_, err := store.PublishBatch(t.Context(), "a", "", new(auditsiftv1.Batch))
		expect.OK(t, err)
	}
	first, err := store.Events.GetMsg(t.Context(), 1)
	expect.OK(t, err)
	shard, err := strconv.Atoi(first.Subject[strings.LastIndex(first.Subject, ".")+1:])
	expect.OK(t, err)
	log := slog.New(slog.DiscardHandler)
	return &worker{runner: &runner{Env: service.Env{Bus: store, Metrics: metrics.NewSet()}, peers: new(peers)}, shard: shard, log: log}
}

func TestNextOwnerDoesNotJudgeByLessThanAnAnnouncedFinding(t *testing.T) {
	w := workerOfThreeBatches(t)
	configured := accusing(t, detectors.Detector{})
	first, err := w.takeOver(t.Context(), configured.Detectors[0], 0)
	expect.OK(t, err)
	first.observe("a", configured.Prepare(new(auditsiftv1.Batch), false), 3, time.Now())
	first.unannounced = []announcement{{Cluster: "a", ID: "id", Component: "c"}}
	expect.OK(t, w.announce(t.Context(), first))

	next, err := w.takeOver(t.Context(), configured.Detectors[0], 0)
	expect.OK(t, err)
	for _, position := range []uint64{2, 3} {
		next.observe("a", configured.Prepare(new(auditsiftv1.Batch), false), position, time.Now())
		next.judge()
		expect.Equal(t, "has a verdict", next.clusters["a"].needsPublishing, position == 3)
	}
}

func TestReplayHoldsBackItsVerdictsAcrossATakeover(t *testing.T) {
	w := workerOfThreeBatches(t)
	// term claims the shard, reads some batches, and reports whether it has a verdict to publish.
	term := func(definition string, positions ...uint64) bool {
		configured := accusing(t, detectors.Detector{Definition: definition})
		c, err := w.takeOver(t.Context(), configured.Detectors[0], 0)
		expect.OK(t, err)
		for _, position := range positions {
			c.observe("a", configured.Prepare(new(auditsiftv1.Batch), false), position, time.Now())
		}
		c.judge()
		_, err = w.commit(t.Context(), c)
		expect.OK(t, err)
		return c.clusters["a"].needsPublishing
	}
	expect.Equal(t, "at first", term("one", 1, 2, 3), true)
	expect.Equal(t, "a third of the way", term("two", 1), false)
	expect.Equal(t, "after a takeover", term("two", 2), false)
	expect.Equal(t, "after another change", term("three", 1, 2), false)
	expect.Equal(t, "caught up", term("three", 3), true)
}

func TestFindingThatSilenceSettledIsStoredWithItsState(t *testing.T) {
	for _, isSilent := range []bool{false, true} {
		w := workerOfThreeBatches(t)
		configured := accusing(t, detectors.Detector{})
		c, err := w.takeOver(t.Context(), configured.Detectors[0], 0)
		expect.OK(t, err)
		arrival, event := time.Now(), &detectors.Event{TimeMicros: 1e15, Request: new(detectors.Request)}
		c.observe("a", configured.Prepare(&auditsiftv1.Batch{Events: []*detectors.Event{event}}, false), 3, arrival)
		if isSilent {
			c.settleSilentClusters(arrival.Add(time.Hour))
		}
		expect.Equal(t, "has a new finding", c.judge(), true)
		expect.OK(t, w.announce(t.Context(), c))
		expect.Equal(t, "took a snapshot", c.stored.Snapshot != "", isSilent)
	}
}

func TestCheckpointHasItsVersionAndALegacyVersionAboveAny(t *testing.T) {
	w := workerOfThreeBatches(t)
	claimAs := func(version int) (*claim, error) {
		configured := accusing(t, detectors.Detector{StateVersion: version})
		c, err := w.takeOver(t.Context(), configured.Detectors[0], 0)
		if err == nil && c.position == 0 {
			c.observe("a", configured.Prepare(new(auditsiftv1.Batch), false), 3, time.Now())
			_, err = w.commit(t.Context(), c)
		}
		return c, err
	}
	c, err := claimAs(2)
	expect.OK(t, err)
	stored, err := w.Bus.Checkpoints.Get(t.Context(), c.key)
	expect.OK(t, err)
	expect.Contains(t, string(stored.Value()), `"stateVersion":2147483647`, `"version":2`)
	_, err = claimAs(1)
	expect.Contains(t, err, "version 2, and this one reads 1")
}
