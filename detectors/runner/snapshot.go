package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/bus"
)

// A snapshot is a claim's cluster states as JSON, compressed with S2. Its name is
// <detector>.<shard>.<first revision> and then one of these suffixes, which a claim uses
// in turn. The committed snapshot is thus never overwritten. And the object store, which
// keeps a marker for every name that was ever deleted, does not grow with each commit.
const slotA, slotB = ".a", ".b"

// snapshotBytesPerSecond turns a snapshot's size into a cost in time. A large snapshot
// burdens the broker's disk, and its memory, which holds the last ten seconds of writes.
const snapshotBytesPerSecond = 40e6

// encodeSnapshot returns a claim's snapshot and its cost. The cost is the time that
// encoding took or the time that its size stands for, whichever is longer.
func (w *worker) encodeSnapshot(c *claim) (snapshot []byte, cost time.Duration, err error) {
	// Encoding takes as much memory again as the state, so only one shard does it at a time.
	w.encodeMutex.Lock()
	defer w.encodeMutex.Unlock()
	started := time.Now()
	content, err := json.Marshal(c.clusters)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: its state cannot be written as JSON: %w", bus.ErrUnusable, err)
	}
	snapshot = s2.Encode(nil, content)
	costOfSize := time.Duration(len(snapshot)) * (time.Second / snapshotBytesPerSecond)
	return snapshot, max(time.Since(started), costOfSize), nil
}

// commitSnapshot stores a snapshot, and then the checkpoint that names it.
func (w *worker) commitSnapshot(ctx context.Context, c *claim, snapshot []byte) error {
	previousName := c.stored.Snapshot
	prefix := fmt.Sprintf("%s.%d", c.key, c.firstRevision)
	name := prefix + slotA
	if name == previousName {
		name = prefix + slotB
	}
	if _, err := w.Bus.Snapshots.PutBytes(ctx, name, snapshot); err != nil {
		return err
	}
	if err := w.commitCheckpoint(ctx, c, name, xxh3.Hash(snapshot)); err != nil {
		// After any other error the checkpoint may have been written, and need the snapshot.
		if errors.Is(err, bus.ErrChanged) {
			w.deleteSnapshot(ctx, name)
		}
		return err
	}
	// A claim's first commit makes the previous owner's snapshots unnecessary.
	previousPrefix := strings.TrimSuffix(strings.TrimSuffix(previousName, slotA), slotB)
	if previousPrefix != "" && previousPrefix != prefix {
		w.deleteSnapshot(ctx, previousPrefix+slotA)
		w.deleteSnapshot(ctx, previousPrefix+slotB)
	}
	w.Metrics.GetOrCreateCounter("auditsift_detect_checkpoints_total").Inc()
	return nil
}

// readSnapshot returns each cluster's saved state, still encoded. An empty name gives
// no clusters, and a digest of 0 is not checked.
func (w *worker) readSnapshot(ctx context.Context, name string, digest uint64) (map[string]json.RawMessage, error) {
	if name == "" {
		return nil, nil
	}
	snapshot, err := w.Bus.Snapshots.GetBytes(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading the snapshot %s: %w", name, err)
	}
	if digest != 0 && xxh3.Hash(snapshot) != digest {
		return nil, fmt.Errorf("the snapshot %s is not the one that was committed; a replica of the store may be behind", name)
	}
	content, err := s2.Decode(nil, snapshot)
	if err != nil {
		return nil, damagedSnapshot(name, err)
	}
	var clusters map[string]json.RawMessage
	if err := json.Unmarshal(content, &clusters); err != nil {
		return nil, damagedSnapshot(name, err)
	}
	return clusters, nil
}

func damagedSnapshot(name string, cause error) error {
	return fmt.Errorf("%w: the snapshot %s is damaged: %w", bus.ErrUnusable, name, cause)
}

// deleteSnapshot only logs a failure, because an unused snapshot costs nothing but space.
func (w *worker) deleteSnapshot(ctx context.Context, name string) {
	err := w.Bus.Snapshots.Delete(ctx, name)
	if err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
		w.log.Warn("left an unused snapshot behind", slog.String("snapshot", name), slog.Any("cause", err))
	}
}
