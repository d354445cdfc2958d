package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrChanged means that a compare-and-set lost to another writer.
var ErrChanged = errors.New("another process changed the key")

// Entries returns a bucket's values by key. It leaves out keys that are deleted or empty.
func Entries(ctx context.Context, bucket jetstream.KeyValue) (map[string][]byte, error) {
	watcher, err := bucket.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer func() { _ = watcher.Stop() }() // If this fails, the broker drops the watcher anyway.
	entries := map[string][]byte{}
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case entry, open := <-watcher.Updates():
			switch {
			case !open:
				return nil, fmt.Errorf("reading %s was cut short", bucket.Bucket())
			case entry == nil: // This marks the end of the existing keys.
				return entries, nil
			case len(entry.Value()) > 0:
				entries[entry.Key()] = entry.Value()
			}
		}
	}
}

// Get returns a key's value and revision. A key that does not exist is no error: it has
// a nil value and revision 0.
func Get(ctx context.Context, bucket jetstream.KeyValue, key string) (value []byte, revision uint64, err error) {
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	return entry.Value(), entry.Revision(), nil
}

// CompareAndSet writes a key if it is still at the revision that [Get] or CompareAndSet returned, and
// returns the new revision. Otherwise it returns [ErrChanged].
func CompareAndSet(ctx context.Context, bucket jetstream.KeyValue, key string, value []byte, revision uint64) (next uint64, err error) {
	if revision == 0 {
		next, err = bucket.Create(ctx, key, value)
	} else {
		next, err = bucket.Update(ctx, key, value, revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return 0, ErrChanged
	}
	return next, err
}

// Modify replaces a key's value with what change makes of it. change gets nil for a new
// key, and returns nil to write nothing. It is called again if another writer gets in first.
func Modify(ctx context.Context, bucket jetstream.KeyValue, key string, change func(old []byte) []byte) error {
	for {
		old, revision, err := Get(ctx, bucket, key)
		if err != nil {
			return err
		}
		value := change(old)
		if value == nil {
			return nil
		}
		_, err = CompareAndSet(ctx, bucket, key, value, revision)
		if !errors.Is(err, ErrChanged) {
			return err
		}
	}
}
