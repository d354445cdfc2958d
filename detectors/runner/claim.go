package runner

import (
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
)

// claim is one detector's work on one shard, as the process that owns the shard holds
// it in memory.
type claim struct {
	engine.Configured
	claimedAt time.Time
	// clusters holds the detector's state for each cluster in the shard. A snapshot is this map.
	clusters map[string]*clusterState

	// position is that of the last batch observed.
	position uint64
	// replayUntil is the last position that published findings may rest on. The claim
	// gives no verdict until it has got that far.
	replayUntil uint64

	// covered is a position up to which the shard has no batch left to observe, as of the
	// last retention check. For an idle shard it runs ahead of position.
	covered uint64
	// coveredInStore is the value of covered that the checkpoint holds.
	coveredInStore uint64
	// missed counts the batches that expired before the claim had covered them, and
	// missedAt is when that last happened.
	missed   uint64
	missedAt time.Time

	// key is the checkpoint's key in its bucket.
	key string
	// stored is the checkpoint as this process last wrote it, and revision is the key's
	// revision after that write.
	stored   checkpoint
	revision uint64
	// firstRevision is the key's revision just after the takeover. No other owner has the
	// same one, so it makes the names of this claim's snapshots unique.
	firstRevision uint64

	// needsCommit is set if the claim has changed since its last commit.
	needsCommit bool
	// settledSinceCommit is set if a silent cluster has been settled since the last commit.
	settledSinceCommit bool
	// unannounced are the new findings that the store does not know of yet.
	unannounced []announcement
}

// clusterState is one detector's state for one cluster: the engine's part, and what the
// service needs in order to publish its findings. Exported fields go into the snapshot.
type clusterState struct {
	*engine.DetectorState
	// Position and ArrivedAt are those of the cluster's last batch.
	Position  uint64    `json:"position"`
	ArrivedAt time.Time `json:"arrivedAt"`
	// EarlierPosition is the Position that the cluster had reached when its state was last
	// discarded, because the detector had changed.
	EarlierPosition uint64 `json:"earlierPosition,omitempty"`
	// EndOfInput is set if the last batch was the end of a recording.
	EndOfInput bool `json:"closed,omitempty"`
	// Continues is set if the last batch said that the next is on its way. The cluster
	// is not judged in between.
	Continues bool `json:"continues,omitempty"`
	// Announced holds, by id, the component of each finding that may have been
	// published and has not been withdrawn.
	Announced map[string]string `json:"announced,omitempty"`
	// Templates holds, by id, the template of each announced finding that has one.
	Templates map[string]string `json:"templates,omitempty"`

	// verdict is the latest one. needsJudging is set if the state has changed since then.
	verdict      engine.Verdict
	needsJudging bool
	// needsPublishing is set until the verdict has been published, and hasNewFinding is
	// also set if that verdict holds a finding that was not announced before.
	needsPublishing, hasNewFinding bool
	// publishedHashes holds, by id, a hash of each finding as it was last sent.
	publishedHashes map[string]uint64
}

// cluster returns a cluster's state, creating it if need be. A new state needs judging,
// so that a new owner publishes whatever the previous owner committed but never sent.
func (c *claim) cluster(name string) *clusterState {
	if c.clusters[name] == nil {
		c.clusters[name] = &clusterState{
			DetectorState:   c.NewDetectorState(name),
			Announced:       map[string]string{},
			Templates:       map[string]string{},
			publishedHashes: map[string]uint64{},
			needsJudging:    true,
		}
	}
	return c.clusters[name]
}

// addAnnounced keeps what it takes to withdraw a finding later.
func (s *clusterState) addAnnounced(announced announcement) {
	s.Announced[announced.ID] = announced.Component
	if announced.Template != "" {
		s.Templates[announced.ID] = announced.Template
	}
}

// findingRevision is the revision that the cluster's findings are published with. It is
// a position, so a replay repeats the same revisions. It never goes down, even if the
// cluster's batches expired before a replay.
func (s *clusterState) findingRevision() uint64 { return max(s.Position, s.EarlierPosition) }

// isReplaying reports whether a verdict now would rest on fewer batches than the
// published findings do, and so might withdraw a finding that still stands.
func (c *claim) isReplaying() bool { return c.position < c.replayUntil }

func (c *claim) observe(cluster string, batch engine.Batch, position uint64, arrivedAt time.Time) {
	state := c.cluster(cluster)
	state.Observe(batch)
	state.Position = position
	state.ArrivedAt = arrivedAt
	state.EndOfInput = batch.EndOfInput
	state.Continues = batch.Continues
	state.needsJudging = true
	c.position = position
	c.needsCommit = true
}

// nextBatchWait is how long a cluster's next batch is awaited after one that ended a
// recording, which leaves time for another API server's log to be shipped, or after
// one that promised a sequel.
const nextBatchWait = 30 * time.Second

// settleSilentClusters takes the events of each cluster that has fallen silent to be
// complete. A cluster's clock moves only with its events, so a verdict that waits for
// that clock would otherwise never come.
func (c *claim) settleSilentClusters(now time.Time) {
	for _, state := range c.clusters {
		silence := now.Sub(state.ArrivedAt)
		if silence > nextBatchWait {
			state.Continues = false // The sender has given up.
		}
		isSilent := silence > detectors.Disorder || (state.EndOfInput && silence > nextBatchWait)
		if !isSilent {
			continue
		}
		changed := state.Settle()
		if changed {
			state.needsJudging = true
			c.needsCommit = true
			c.settledSinceCommit = true
		}
	}
}

// judge brings the verdicts up to date, and reports whether a new finding waits to be published.
func (c *claim) judge() (hasNewFinding bool) {
	for _, state := range c.clusters {
		if state.needsJudging && !state.Continues && !c.isReplaying() {
			c.judgeCluster(state)
		}
		hasNewFinding = hasNewFinding || state.hasNewFinding
	}
	return hasNewFinding
}

func (c *claim) judgeCluster(state *clusterState) {
	state.verdict = state.Judge()
	state.needsJudging = false
	state.needsPublishing = true
	for _, f := range state.verdict.Findings {
		if _, known := state.Announced[f.Id]; known {
			continue
		}
		found := announcement{Cluster: f.Cluster, ID: f.Id, Component: f.Component, Template: f.Template}
		state.addAnnounced(found)
		state.hasNewFinding = true
		c.unannounced = append(c.unannounced, found)
		c.needsCommit = true
	}
}
