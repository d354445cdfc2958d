package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/proto/subject"
)

// takeOverAll gives the worker a claim for each of the named detectors.
func (w *worker) takeOverAll(ctx context.Context, detectorNames []string, lastExpired uint64) error {
	for _, detector := range w.engine.Detectors {
		if !slices.Contains(detectorNames, detector.Name) {
			continue
		}
		c, err := w.takeOver(ctx, detector, lastExpired)
		if err != nil {
			return fmt.Errorf("claiming %s: %w", detector.Name, err)
		}
		w.claims = append(w.claims, c)
	}
	return nil
}

// takeOver makes this process the owner of one detector's work on the shard, and loads
// the state that the previous owner committed. lastExpired is the last position that the
// stream no longer holds.
func (w *worker) takeOver(ctx context.Context, detector engine.Configured, lastExpired uint64) (*claim, error) {
	c := &claim{
		Configured: detector,
		key:        fmt.Sprintf("%s.%d", detector.Name, w.shard),
		claimedAt:  time.Now(),
		clusters:   map[string]*clusterState{},
	}
	previous, err := w.readCheckpoint(ctx, c, lastExpired)
	if err != nil {
		return nil, err
	}
	c.covered = max(previous.Position, previous.Covered)
	c.coveredInStore = c.covered
	c.missed = previous.Missed
	c.missedAt = previous.MissedAt

	// Writing the key makes every later commit of the previous owner fail, even if that
	// process was only paused.
	previous.Owner = w.peers.id
	if err := w.writeCheckpoint(ctx, c, previous); err != nil {
		return nil, err
	}
	c.firstRevision = c.revision

	if err := w.restore(ctx, c, previous); err != nil {
		return nil, err
	}
	return c, w.limitReplay(ctx, c)
}

// restore loads a checkpoint's snapshot and announced findings into a new claim.
func (w *worker) restore(ctx context.Context, c *claim, from checkpoint) error {
	saved, err := w.readSnapshot(ctx, from.Snapshot, from.Digest)
	if err != nil {
		return err
	}
	if from.stateVersion() == c.StateVersion && from.Definition == c.Basis() {
		c.position = from.Position
		c.replayUntil = from.ReplayUntil
		err = c.resume(saved)
	} else {
		if len(saved) > 0 {
			w.log.Info("the detector has changed; judging the retained events afresh", slog.String("detector", c.Name))
		}
		c.replayUntil = max(from.Position, from.ReplayUntil)
		err = c.startOver(saved)
	}
	if err != nil {
		return damagedSnapshot(from.Snapshot, err)
	}
	for _, announced := range from.Announced {
		c.cluster(announced.Cluster).addAnnounced(announced)
	}
	return nil
}

// resume loads each cluster's saved state whole.
func (c *claim) resume(saved map[string]json.RawMessage) (err error) {
	for cluster, encoded := range saved {
		err = errors.Join(err, json.Unmarshal(encoded, c.cluster(cluster)))
	}
	return err
}

// startOver discards saved states that another version of the detector wrote. It keeps
// only what it takes to replace or withdraw their findings.
func (c *claim) startOver(saved map[string]json.RawMessage) error {
	for cluster, encoded := range saved {
		var outdated struct {
			Position, EarlierPosition uint64
			Announced, Templates      map[string]string
		}
		if err := json.Unmarshal(encoded, &outdated); err != nil {
			return err
		}
		state := c.cluster(cluster)
		state.EarlierPosition = max(outdated.Position, outdated.EarlierPosition)
		maps.Copy(state.Announced, outdated.Announced)
		maps.Copy(state.Templates, outdated.Templates)
		c.needsCommit = true
	}
	return nil
}

// limitReplay ends a replay at the shard's newest batch, so that the claim does not wait
// for batches that have expired.
func (w *worker) limitReplay(ctx context.Context, c *claim) error {
	if !c.isReplaying() {
		return nil
	}
	newest, err := w.newestPosition(ctx)
	if err != nil {
		return err
	}
	c.replayUntil = min(c.replayUntil, newest)
	return nil
}

// newestPosition returns the position of the shard's newest batch, or 0 if it has none.
func (w *worker) newestPosition(ctx context.Context) (uint64, error) {
	newest, err := w.Bus.Events.GetLastMsgForSubject(ctx, subject.Shard(w.shard))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return newest.Sequence, nil
}
