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
// it in their metadata.
const Format = 2

const formatKey = "auditsift.format"

// migrations[n] takes a store from format n to the next. Each can be run twice,
// and by two processes at once, since the format is raised only afterwards.
var migrations = map[int]func(context.Context, *Bus) error{1: markCallsInFlight}

func formatOf(stream jetstream.Stream) (int, error) {
	settings := stream.CachedInfo().Config
	found, err := strconv.Atoi(settings.Metadata[formatKey])
	switch {
	case err != nil || found < 1:
		return 0, fmt.Errorf("%w: its stream %s is not auditsift's; give auditsift a NATS account of its own", ErrUnusable, settings.Name)
	case found > Format:
		return 0, fmt.Errorf("%w: its store has format %d and this release reads formats up to %d; upgrade auditsift", ErrUnusable, found, Format)
	}
	return found, nil
}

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
	raise := func(c *jetstream.StreamConfig) { c.Metadata[formatKey] = strconv.Itoa(Format) }
	if err := b.adjust(ctx, subject.FindingsStream, raise); err != nil {
		return err
	}
	return b.adjust(ctx, subject.EventsStream, raise)
}

// markCallsInFlight keeps a create whose outcome is unknown from being repeated at
// once. Format 1 said that with its state alone.
func markCallsInFlight(ctx context.Context, b *Bus) error {
	deliveries, err := Entries(ctx, b.Deliveries)
	for key := range deliveries {
		err = errors.Join(err, Modify(ctx, b.Deliveries, key, func(old []byte) []byte {
			var record map[string]json.RawMessage
			if json.Unmarshal(old, &record) != nil || string(record["state"]) != `"sending"` {
				return nil
			}
			record["inFlight"] = json.RawMessage("true")
			migrated, _ := json.Marshal(record) // It was JSON a moment ago.
			return migrated
		}))
	}
	return err
}
