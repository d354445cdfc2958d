package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/bus"
)

// checkpoint is the stored record of one detector's progress on one shard. It is the
// value of the key <detector>.<shard>.
type checkpoint struct {
	// Owner is the id of the process that last wrote the checkpoint.
	Owner string `json:"owner"`
	// Version is the detector's StateVersion. If it is absent, LegacyVersion holds that instead.
	Version *int `json:"version,omitempty"`
	// LegacyVersion is where releases that predate Version look for the StateVersion.
	// Those releases cannot read packed loops, so a commit sets this field higher than any
	// real version. They then ask for an upgrade before they touch anything.
	LegacyVersion int `json:"stateVersion"`
	// Definition is the detector's Basis. If it or the version changes, the snapshot is outdated.
	Definition string `json:"definition,omitempty"`
	bus.Progress
	// ReplayUntil is the position that published findings rest on. It is set only while
	// the snapshot is behind that position.
	ReplayUntil uint64 `json:"replayUntil,omitempty"`
	// Snapshot names the object that holds exactly the state after the batch at Position.
	// It is empty if the claim has no cluster.
	Snapshot string `json:"snapshot,omitempty"`
	// Digest is a hash of the snapshot. Names are reused, so a replica of the store that
	// is behind could otherwise serve an earlier snapshot unnoticed.
	Digest uint64 `json:"digest,omitempty"`
	// Announced are the new findings that have been published since the snapshot.
	Announced []announcement `json:"announced,omitempty"`
}

func (c checkpoint) stateVersion() int {
	if c.Version != nil {
		return *c.Version
	}
	return c.LegacyVersion
}

// announcement is what it takes to withdraw a finding that may have been published.
type announcement struct {
	Cluster   string `json:"cluster"`
	ID        string `json:"id"`
	Component string `json:"component"`
	Template  string `json:"template,omitempty"`
}

// readCheckpoint returns a claim's stored checkpoint, and notes the key's revision in
// the claim. If there is none, it returns the checkpoint of a detector that is new.
func (w *worker) readCheckpoint(ctx context.Context, c *claim, lastExpired uint64) (checkpoint, error) {
	value, revision, err := bus.Get(ctx, w.Bus.Checkpoints, c.key)
	if err != nil {
		return checkpoint{}, err
	}
	c.revision = revision
	stored := checkpoint{LegacyVersion: c.StateVersion, Definition: c.Basis()}
	if value == nil {
		stored.Covered = lastExpired // A detector misses nothing from before it was added.
		return stored, nil
	}
	if err := json.Unmarshal(value, &stored); err != nil {
		return checkpoint{}, fmt.Errorf("%w: the checkpoint %s is damaged: %w", bus.ErrUnusable, c.key, err)
	}
	if stored.stateVersion() > c.StateVersion {
		return checkpoint{}, fmt.Errorf("%w: a later release has stored its state (version %d, and this one reads %d); upgrade auditsift",
			bus.ErrUnusable, stored.stateVersion(), c.StateVersion)
	}
	return stored, nil
}

// writeCheckpoint stores a claim's checkpoint by compare-and-set. It returns
// [bus.ErrChanged] if another process has taken the shard over.
func (w *worker) writeCheckpoint(ctx context.Context, c *claim, next checkpoint) error {
	value, err := json.Marshal(next)
	if err != nil {
		return err
	}
	c.revision, err = bus.CompareAndSet(ctx, w.Bus.Checkpoints, c.key, value, c.revision)
	if err != nil {
		return err
	}
	c.stored = next
	return nil
}

// commit stores a claim's snapshot and checkpoint, if the claim has changed. It returns
// the snapshot's cost, by which the next commit is scheduled.
func (w *worker) commit(ctx context.Context, c *claim) (cost time.Duration, err error) {
	if !c.needsCommit {
		return 0, nil
	}
	if len(c.clusters) == 0 {
		return 0, w.commitCheckpoint(ctx, c, "", 0)
	}
	snapshot, cost, err := w.encodeSnapshot(c)
	if err != nil {
		return 0, err
	}
	return cost, w.commitSnapshot(ctx, c, snapshot)
}

// commitCheckpoint stores a claim's progress. The named snapshot must already be stored,
// and be exactly the claim's present state.
func (w *worker) commitCheckpoint(ctx context.Context, c *claim, snapshotName string, digest uint64) error {
	next := checkpoint{
		Owner:         w.peers.id,
		Version:       new(c.StateVersion),
		LegacyVersion: math.MaxInt32,
		Definition:    c.Basis(),
		Progress:      bus.Progress{Position: c.position, Covered: c.covered, Missed: c.missed, MissedAt: c.missedAt},
		Snapshot:      snapshotName,
		Digest:        digest,
	}
	if c.isReplaying() {
		next.ReplayUntil = c.replayUntil
	}
	if err := w.writeCheckpoint(ctx, c, next); err != nil {
		return err
	}
	c.coveredInStore = c.covered
	c.needsCommit = false
	c.settledSinceCommit = false
	c.unannounced = nil
	return nil
}

// announce records a claim's new findings in the store, which must happen before they
// are published. While they are few it only adds them to the checkpoint, which is much
// cheaper than a snapshot.
func (w *worker) announce(ctx context.Context, c *claim) error {
	const maxInCheckpoint = 100
	if len(c.unannounced) == 0 {
		return nil
	}
	next := c.stored
	next.Announced = slices.Concat(next.Announced, c.unannounced)
	// A finding that came of settling a silent cluster needs a snapshot, because
	// replaying the batches would not find it again.
	if len(next.Announced) > maxInCheckpoint || c.settledSinceCommit {
		_, err := w.commit(ctx, c)
		return err
	}
	// The next owner must not judge on fewer batches than these findings rest on.
	next.ReplayUntil = max(next.ReplayUntil, c.position)
	c.unannounced = nil
	return w.writeCheckpoint(ctx, c, next)
}
