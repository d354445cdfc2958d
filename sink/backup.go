package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Archive is what cannot be worked out again from logs: findings, whose events
// expire, each problem's tickets and messages, and mutes. Each is by its key in the store.
type Archive struct {
	// Format is that of the store that it was taken from.
	Format     int                        `json:"auditsiftBackup"`
	Findings   map[string]json.RawMessage `json:"findings"`
	Deliveries map[string]json.RawMessage `json:"deliveries"`
	Mutes      map[string]json.RawMessage `json:"mutes"`
}

func (a Archive) String() string {
	return fmt.Sprintf("%s, %s and %s", text.Count(len(a.Findings), "finding"), text.Count(len(a.Deliveries), "delivery record"), text.Count(len(a.Mutes), "mute"))
}

// Backup reads a store, which can be in use.
func Backup(ctx context.Context, from *bus.Bus) (archive Archive, err error) {
	read := func(bucket jetstream.KeyValue) map[string]json.RawMessage {
		entries, failure := bus.Entries(ctx, bucket)
		records := map[string]json.RawMessage{}
		for key, value := range entries {
			if json.Valid(value) {
				records[key] = value
			}
		}
		err = errors.Join(err, failure)
		return records
	}
	archive = Archive{bus.Format, read(from.Tracked), read(from.Deliveries), read(from.Mutes)}
	return archive, err
}

// ReadArchive refuses what is no backup, is damaged or is from a later release.
func ReadArchive(content []byte) (archive Archive, err error) {
	switch err := json.Unmarshal(content, &archive); {
	case err != nil:
		return archive, fmt.Errorf("it is no whole backup: %w", err)
	case archive.Format < 1:
		return archive, errors.New("it is JSON, but not from auditsift backup")
	case archive.Format > bus.Format:
		return archive, fmt.Errorf("it has format %d and this release reads formats up to %d; upgrade auditsift", archive.Format, bus.Format)
	}
	for key, value := range archive.Findings {
		if archive.Findings[key], err = tracker.Restored(key, value); err != nil {
			return archive, fmt.Errorf("its finding %s is damaged: %w", key, err)
		}
	}
	return archive, errors.Join(checkRecords[delivery.Record](archive.Deliveries), checkRecords[delivery.Mute](archive.Mutes))
}

var storeKey = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

func checkRecords[T any](records map[string]json.RawMessage) error {
	for key, value := range records {
		if !storeKey.MatchString(key) {
			return fmt.Errorf("its key %q is damaged", key)
		}
		if err := json.Unmarshal(value, new(T)); err != nil {
			return fmt.Errorf("its record %s is damaged: %w", key, err)
		}
	}
	return nil
}

// Restore adds what the store lacks, and returns that. Findings go last, so that a
// running notifier never sees one before its mute and its ticket.
func Restore(ctx context.Context, into *bus.Bus, archive Archive) (added Archive, err error) {
	write := func(bucket jetstream.KeyValue, records map[string]json.RawMessage, yields func(old []byte) bool) map[string]json.RawMessage {
		written := map[string]json.RawMessage{}
		for key, value := range records {
			if err != nil {
				break
			}
			err = bus.Modify(ctx, bucket, key, func(old []byte) []byte {
				if len(old) > 0 && !yields(old) {
					return nil
				}
				written[key] = value
				return value
			})
		}
		return written
	}
	never := func([]byte) bool { return false }
	added.Mutes = write(into.Mutes, archive.Mutes, never)
	added.Deliveries = write(into.Deliveries, archive.Deliveries, func(old []byte) bool {
		var record delivery.Record
		return json.Unmarshal(old, &record) != nil || record.State == auditsiftv1.DeliveryFailed
	})
	added.Findings = write(into.Tracked, archive.Findings, never)
	return added, err
}
