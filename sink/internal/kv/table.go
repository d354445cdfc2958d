// Package kv keeps a copy of a NATS key-value bucket in memory. [Watch] keeps the copy
// current, and [Table] holds it as typed records.
package kv

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/service/retry"
)

// ApplyFunc takes one entry of a bucket. The value is empty for a deleted key. An error
// means that the entry is damaged.
type ApplyFunc func(key string, value []byte, revision uint64) error

// Watch calls apply for each entry of a bucket and for each later change, until the context
// ends or the broker fails. It calls loaded once it has passed on all that was stored.
func Watch(ctx context.Context, log *slog.Logger, bucket jetstream.KeyValue, apply ApplyFunc, loaded func()) error {
	watcher, err := bucket.WatchAll(ctx)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case entry, open := <-watcher.Updates():
			if !open {
				return errors.New("the watch on " + bucket.Bucket() + " ended")
			}
			if entry == nil {
				loaded()
				continue
			}
			if err := apply(entry.Key(), entry.Value(), entry.Revision()); err != nil {
				log.Error("ignoring a damaged record",
					slog.String("bucket", bucket.Bucket()), slog.String("key", entry.Key()), slog.Any("cause", err))
			}
		}
	}
}

// Table holds JSON records. It reads them from memory, and writes them through to a bucket by
// compare-and-set. Until [Table.WriteTo] is called, the records are only in memory. The zero
// Table is ready to use.
type Table[T any] struct {
	mutex   sync.Mutex
	bucket  jetstream.KeyValue
	rows    map[string]Row[T]
	changes uint64
}

// Row is a record as of one revision. Its maps and slices are shared, so copy them before you
// change them.
type Row[T any] struct {
	Key   string
	Value T
	// Exists is false for a key that is missing, deleted or damaged.
	Exists   bool
	revision uint64
}

// WriteTo sends later writes to a bucket, which the caller must [Watch] into [Table.Apply].
func (t *Table[T]) WriteTo(bucket jetstream.KeyValue) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.bucket = bucket
}

// Apply is the table's [ApplyFunc].
func (t *Table[T]) Apply(key string, value []byte, revision uint64) (err error) {
	row := Row[T]{Key: key, revision: revision}
	if len(value) > 0 {
		err = json.Unmarshal(value, &row.Value)
		row.Exists = err == nil
	}
	t.put(row)
	return err
}

// put keeps a row, unless the table already has that revision or a later one.
func (t *Table[T]) put(row Row[T]) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.rows == nil {
		t.rows = map[string]Row[T]{}
	}
	if row.revision > t.rows[row.Key].revision {
		t.rows[row.Key] = row
		t.changes++
	}
}

// Get returns a row, to read or to pass to [Table.Swap].
func (t *Table[T]) Get(key string) Row[T] {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	row := t.rows[key]
	row.Key = key
	return row
}

// All returns the rows that exist, sorted by key.
func (t *Table[T]) All() []Row[T] {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	rows := slices.DeleteFunc(slices.Collect(maps.Values(t.rows)), func(row Row[T]) bool { return !row.Exists })
	slices.SortFunc(rows, func(a, b Row[T]) int { return strings.Compare(a.Key, b.Key) })
	return rows
}

// Changes returns a number that goes up whenever a row changes.
func (t *Table[T]) Changes() uint64 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.changes
}

// Swap writes a row that came from Get or Swap, and returns the row at its new revision.
// If the row's Exists is false, Swap empties the key. Swap fails with [bus.ErrChanged] if
// another writer has changed the key since the row was read.
func (t *Table[T]) Swap(ctx context.Context, row Row[T]) (_ Row[T], err error) {
	var value []byte
	if row.Exists {
		value, err = json.Marshal(row.Value)
		if err != nil {
			return row, err
		}
	}
	t.mutex.Lock()
	bucket := t.bucket
	current := t.rows[row.Key].revision
	t.mutex.Unlock()
	switch {
	case current != row.revision:
		return row, bus.ErrChanged
	case bucket == nil:
		row.revision++
	default:
		ctx, cancel := context.WithTimeout(ctx, bus.CallTimeout)
		defer cancel()
		row.revision, err = bus.CompareAndSet(ctx, bucket, row.Key, value, row.revision)
		if err != nil {
			return row, err
		}
	}
	t.put(row)
	return row, nil
}

// Modify rewrites a row, starting again if another writer gets in first.
func (t *Table[T]) Modify(ctx context.Context, key string, change func(*Row[T])) error {
	for {
		row := t.Get(key)
		change(&row)
		_, err := t.Swap(ctx, row)
		if !errors.Is(err, bus.ErrChanged) {
			return err
		}
		// The watch needs a moment to bring the other writer's row.
		if !retry.Sleep(ctx, 20*time.Millisecond) {
			return err
		}
	}
}
