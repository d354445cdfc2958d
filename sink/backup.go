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

// Archive is a backup. It holds what cannot be worked out again from logs: the findings, whose
// events expire, the records of each problem's tickets and messages, and the mutes. Each map
// is keyed as the store is.
type Archive struct {
	// Format is the format of the store that the backup was taken from.
	Format     int                        `json:"auditsiftBackup"`
	Findings   map[string]json.RawMessage `json:"findings"`
	Deliveries map[string]json.RawMessage `json:"deliveries"`
	Mutes      map[string]json.RawMessage `json:"mutes"`
}

func (a Archive) String() string {
	return fmt.Sprintf("%s, %s and %s",
		text.Count(len(a.Findings), "finding"), text.Count(len(a.Deliveries), "delivery record"), text.Count(len(a.Mutes), "mute"))
}

// Backup reads an archive from a store. The store can be in use meanwhile.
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
	archive.Format = bus.Format
	archive.Findings = read(from.Tracked)
	archive.Deliveries = read(from.Deliveries)
	archive.Mutes = read(from.Mutes)
	return archive, err
}

// ReadArchive decodes a backup for [Restore]. It refuses content that is no backup, is
// damaged, or is from a later release.
func ReadArchive(content []byte) (archive Archive, err error) {
	err = json.Unmarshal(content, &archive)
	switch {
	case err != nil:
		return archive, fmt.Errorf("it is no whole backup: %w; %s", err, text.EncodingHint)
	case archive.Format < 1:
		return archive, errors.New("it is JSON, but not from auditsift backup")
	case archive.Format > bus.Format:
		return archive, fmt.Errorf("it has format %d and this release reads formats up to %d; upgrade auditsift", archive.Format, bus.Format)
	}
	for key, value := range archive.Findings {
		archive.Findings[key], err = tracker.Restored(key, value)
		if err != nil {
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

// Restore adds the records that the store lacks, and returns the records that it added.
// Findings go last, so that a running notifier never sees a finding before its mute and
// its ticket.
func Restore(ctx context.Context, into *bus.Bus, archive Archive) (added Archive, err error) {
	never := func([]byte) bool { return false }
	added.Mutes, err = addRecords(ctx, into.Mutes, archive.Mutes, never)
	if err != nil {
		return added, err
	}
	added.Deliveries, err = addRecords(ctx, into.Deliveries, archive.Deliveries, isFailedOrDamaged)
	if err != nil {
		return added, err
	}
	added.Findings, err = addRecords(ctx, into.Tracked, archive.Findings, never)
	return added, err
}

// addRecords writes records to a bucket, and returns the records that it wrote. It
// overwrites a stored value only if mayReplace allows that.
func addRecords(
	ctx context.Context, bucket jetstream.KeyValue, records map[string]json.RawMessage, mayReplace func(stored []byte) bool,
) (map[string]json.RawMessage, error) {
	written := map[string]json.RawMessage{}
	for key, value := range records {
		err := bus.Modify(ctx, bucket, key, func(stored []byte) []byte {
			if len(stored) > 0 && !mayReplace(stored) {
				return nil
			}
			written[key] = value
			return value
		})
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// isFailedOrDamaged reports whether a stored delivery record knows of no ticket or message.
func isFailedOrDamaged(stored []byte) bool {
	var record delivery.Record
	err := json.Unmarshal(stored, &record)
	return err != nil || record.State == auditsiftv1.DeliveryFailed
}
