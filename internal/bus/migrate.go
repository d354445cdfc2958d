package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/proto/subject"
)

// Format is the version of the store that this release writes. The streams carry
// it in their metadata, under formatKey.
const Format = 2

const formatKey = "auditsift.format"

// migrations[n] takes a store from format n to the next. Each migration must be safe to run
// twice, and by two processes at once, because the format is raised only afterwards.
var migrations = map[int]func(context.Context, *Bus) error{1: markCallsInFlight}

// formatOf returns a stream's format. It returns [ErrUnusable] if the stream is another
// program's, or was written by a later release.
func formatOf(stream jetstream.Stream) (int, error) {
	settings := stream.CachedInfo().Config
	found, err := strconv.Atoi(settings.Metadata[formatKey])
	if err != nil || found < 1 {
		return 0, fmt.Errorf("%w: its stream %s is not auditsift's; give auditsift a NATS account of its own", ErrUnusable, settings.Name)
	}
	if found > Format {
		return 0, fmt.Errorf("%w: its store has format %d and this release reads formats up to %d; upgrade auditsift",
			ErrUnusable, found, Format)
	}
	return found, nil
}

// migrate brings an older store up to [Format]. The events stream's format decides
// whether that is needed, so it is raised last.
func (b *Bus) migrate(ctx context.Context) error {
	from, err := formatOf(b.Events)
	if err != nil || from == Format {
		return err
	}
	for format := from; format < Format; format++ {
		if err := migrations[format](ctx, b); err != nil {
			return fmt.Errorf("migrating the store from format %d: %w", format, err)
		}
	}
	raiseFormat := func(c *jetstream.StreamConfig) { c.Metadata[formatKey] = strconv.Itoa(Format) }
	if err := b.updateStream(ctx, subject.FindingsStream, raiseFormat); err != nil {
		return err
	}
	return b.updateStream(ctx, subject.EventsStream, raiseFormat)
}

// markCallsInFlight sets inFlight on each delivery whose state is "sending". The flag keeps
// a call that may have created a ticket from being repeated at once. Format 1 had only the state.
func markCallsInFlight(ctx context.Context, b *Bus) error {
	deliveries, err := Entries(ctx, b.Deliveries)
	for key := range deliveries {
		err = errors.Join(err, Modify(ctx, b.Deliveries, key, markInFlight))
	}
	return err
}

// markInFlight returns nil for a record that needs no change.
func markInFlight(old []byte) []byte {
	var record map[string]json.RawMessage
	if err := json.Unmarshal(old, &record); err != nil || string(record["state"]) != `"sending"` {
		return nil
	}
	record["inFlight"] = json.RawMessage("true")
	migrated, _ := json.Marshal(record) // The record was valid JSON a moment ago.
	return migrated
}
