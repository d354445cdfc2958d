package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/proto/subject"
)

// checkpoint is the value of the key <detector>.<shard>. The snapshot is exactly
// the state after the batch at Position.
type checkpoint struct {
	Owner string `json:"owner"`
	// Version is the detector's StateVersion. A checkpoint without it has that in Gate.
	Version *int `json:"version,omitempty"`
	// Gate is what a release that knows no Version takes for it. That cannot read packed
	// loops either, and so is made to ask for an upgrade before it touches anything.
	Gate int `json:"stateVersion"`
	// Definition is the detector's Basis.
	Definition string `json:"definition,omitempty"`
	bus.Progress
	// ReplayUntil is the position that an earlier state had reached, while this one is behind it.
	ReplayUntil uint64 `json:"replayUntil,omitempty"`
	Snapshot    string `json:"snapshot,omitempty"`
	// Digest is the snapshot's. A replica that is behind can serve an earlier one of the same name.
	Digest uint64 `json:"digest,omitempty"`
	// Announced are the findings that have been published since the snapshot.
	Announced []announcement `json:"announced,omitempty"`
}

func (c checkpoint) stateVersion() int { return *cmp.Or(c.Version, &c.Gate) }

type announcement struct {
	Cluster   string `json:"cluster"`
	ID        string `json:"id"`
	Component string `json:"component"`
	Template  string `json:"template,omitempty"`
}

// claim takes a shard over. Writing the key is what makes every later commit of
// the previous owner fail, even if that one was only paused.
func (w *worker) claim(ctx context.Context, detector engine.Configured, expired uint64) (*claim, error) {
	c := &claim{Configured: detector, key: fmt.Sprintf("%s.%d", detector.Name, w.shard), since: time.Now(), clusters: map[string]*watched{}}
	value, revision, err := bus.Get(ctx, w.Bus.Checkpoints, c.key)
	if err != nil {
		return nil, err
	}
	last := checkpoint{Gate: detector.StateVersion, Definition: detector.Basis()}
	if value != nil {
		if err := json.Unmarshal(value, &last); err != nil {
			return nil, fmt.Errorf("%w: the checkpoint %s is damaged: %w", bus.ErrUnusable, c.key, err)
		}
	}
	if last.stateVersion() > detector.StateVersion {
		return nil, fmt.Errorf("%w: a later release has stored its state (version %d, and this one reads %d); upgrade auditsift",
			bus.ErrUnusable, last.stateVersion(), detector.StateVersion)
	}
	if value == nil {
		last.Covered = expired // A detector misses nothing from before it was added.
	}
	last.Owner, c.revision, c.snapshot = w.peers.id, revision, last.Snapshot
	c.covered, c.missed, c.missedAt = max(last.Position, last.Covered), last.Missed, last.MissedAt
	c.coveredInStore = c.covered
	if err := w.swap(ctx, c, last); err != nil {
		return nil, err
	}
	c.epoch = c.revision
	saved, err := w.readSnapshot(ctx, c.snapshot, last.Digest)
	if err != nil {
		return nil, err
	}
	if last.stateVersion() == detector.StateVersion && last.Definition == detector.Basis() {
		c.position, c.replayUntil, err = last.Position, last.ReplayUntil, c.resume(saved)
	} else {
		if len(saved) > 0 {
			w.log.Info("the detector has changed; judging the retained events afresh", slog.String("detector", detector.Name))
		}
		c.replayUntil, err = max(last.Position, last.ReplayUntil), c.startOver(saved)
	}
	if err != nil {
		return nil, damagedSnapshot(c.snapshot, err)
	}
	for _, each := range last.Announced {
		c.watch(each.Cluster).remember(each)
	}
	return c, w.limitReplay(ctx, c)
}

// limitReplay keeps a replay from waiting for batches that have expired.
func (w *worker) limitReplay(ctx context.Context, c *claim) error {
	if !c.isReplaying() {
		return nil
	}
	newest, err := w.Bus.Events.GetLastMsgForSubject(ctx, subject.Shard(w.shard))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		newest, err = new(jetstream.RawStreamMsg), nil
	}
	if err == nil {
		c.replayUntil = min(c.replayUntil, newest.Sequence)
	}
	return err
}

func (w *worker) swap(ctx context.Context, c *claim, next checkpoint) error {
	value, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if c.revision, err = bus.Swap(ctx, w.Bus.Checkpoints, c.key, value, c.revision); err == nil {
		c.stored = next
	}
	return err
}

// announce records the claim's new findings, which takes no snapshot while they are few.
func (w *worker) announce(ctx context.Context, c *claim) error {
	const most = 100
	next := c.stored
	if next.Announced = slices.Concat(next.Announced, c.unannounced); len(c.unannounced) == 0 {
		return nil
	}
	// A replay does not repeat what silence has settled.
	if len(next.Announced) > most || c.settled {
		_, err := w.commit(ctx, c)
		return err
	}
	// The next owner must not judge by less than these findings rest on.
	next.ReplayUntil, c.unannounced = max(next.ReplayUntil, c.position), nil
	return w.swap(ctx, c, next)
}

// readSnapshot returns each cluster's saved unit.
func (w *worker) readSnapshot(ctx context.Context, name string, digest uint64) (clusters map[string]json.RawMessage, err error) {
	if name == "" {
		return nil, nil
	}
	compressed, err := w.Bus.Snapshots.GetBytes(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading the snapshot %s: %w", name, err)
	}
	if digest != 0 && xxh3.Hash(compressed) != digest {
		return nil, fmt.Errorf("the snapshot %s is not the one that was committed; a replica of the store may be behind", name)
	}
	content, err := s2.Decode(nil, compressed)
	if err == nil {
		err = json.Unmarshal(content, &clusters)
	}
	if err != nil {
		return nil, damagedSnapshot(name, err)
	}
	return clusters, nil
}

func damagedSnapshot(name string, cause error) error {
	return fmt.Errorf("%w: the snapshot %s is damaged: %w", bus.ErrUnusable, name, cause)
}

// A claim writes its snapshots under two names in turn. The committed one is
// thus never overwritten, and the object store, which keeps a marker for every
// name that was ever deleted, does not grow with each checkpoint.
const slotA, slotB = ".a", ".b"

// snapshotBytesPerSecond prices what a snapshot costs the broker, which holds all that it has
// written in the last ten seconds in memory, and its disk.
const snapshotBytesPerSecond = 40e6

// commit returns the snapshot's cost, as the time that it took to encode or is priced at.
func (w *worker) commit(ctx context.Context, c *claim) (time.Duration, error) {
	if !c.unsaved {
		return 0, nil
	}
	if len(c.clusters) == 0 {
		return 0, w.record(ctx, c, "", 0)
	}
	// Encoding takes as much memory again as the state, so shards take turns.
	w.encoding.Lock()
	started := time.Now()
	content, err := json.Marshal(c.clusters)
	compressed, took := s2.Encode(nil, content), time.Since(started)
	if w.encoding.Unlock(); err != nil {
		return 0, fmt.Errorf("%w: its state cannot be written as JSON: %w", bus.ErrUnusable, err)
	}
	return max(took, time.Duration(len(compressed))*(time.Second/snapshotBytesPerSecond)), w.store(ctx, c, compressed)
}

func (w *worker) store(ctx context.Context, c *claim, compressed []byte) error {
	stem := fmt.Sprintf("%s.%d", c.key, c.epoch)
	name := stem + slotA
	if c.snapshot == name {
		name = stem + slotB
	}
	before := c.snapshot
	if _, err := w.Bus.Snapshots.PutBytes(ctx, name, compressed); err != nil {
		return err
	}
	err := w.record(ctx, c, name, xxh3.Hash(compressed))
	if errors.Is(err, bus.ErrChanged) {
		w.discard(ctx, name)
	}
	if err != nil {
		return err
	}
	if inherited := strings.TrimSuffix(strings.TrimSuffix(before, slotA), slotB); inherited != "" && inherited != stem {
		w.discard(ctx, inherited+slotA)
		w.discard(ctx, inherited+slotB)
	}
	w.Metrics.GetOrCreateCounter("auditsift_detect_checkpoints_total").Inc()
	return nil
}

// record commits the claim's progress with a snapshot that is exactly its state.
func (w *worker) record(ctx context.Context, c *claim, snapshot string, digest uint64) error {
	next := checkpoint{
		Owner: w.peers.id, Version: new(c.StateVersion), Gate: math.MaxInt32, Definition: c.Basis(), Snapshot: snapshot, Digest: digest,
		Progress: bus.Progress{Position: c.position, Covered: c.covered, Missed: c.missed, MissedAt: c.missedAt},
	}
	if c.isReplaying() {
		next.ReplayUntil = c.replayUntil
	}
	if err := w.swap(ctx, c, next); err != nil {
		return err
	}
	c.snapshot, c.coveredInStore, c.unsaved, c.settled, c.unannounced = snapshot, c.covered, false, false, nil
	return nil
}

func (w *worker) discard(ctx context.Context, snapshot string) {
	if err := w.Bus.Snapshots.Delete(ctx, snapshot); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
		w.log.Warn("left an unused snapshot behind", slog.String("snapshot", snapshot), slog.Any("cause", err))
	}
}
