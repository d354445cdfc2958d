package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// RequestError says why a person's request cannot be carried out. Status is the HTTP
// status that the API answers with.
type RequestError struct {
	Status int
	Reason string
}

func (e RequestError) Error() string { return e.Reason }

// File has a problem filed despite hold, a mute, the cap or a low severity. If the
// problem's ticket is gone, a new ticket is filed.
func (d *Dispatcher) File(ctx context.Context, id string) error {
	p, err := d.Problem(id)
	if err != nil {
		return err
	}
	routes := d.Config.RoutesOf(p.Findings, true)
	if len(routes) == 0 {
		return RequestError{http.StatusConflict, "no sink takes this problem; add one, or a route to one, to the config"}
	}
	var failures []error
	for sinkName := range routes {
		err := d.Records.Modify(ctx, recordKey(id, sinkName), func(stored *row) {
			if stored.Value.TicketGone {
				stored.Value = Record{}
			}
			stored.Exists = true
			stored.Value.Sink = sinkName
			stored.Value.FileRequested = true
		})
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// Link makes an existing ticket the problem's own. sinkName can be empty if the key, or
// else the problem's routes, leave only one sink that the ticket can be in.
func (d *Dispatcher) Link(ctx context.Context, id, sinkName, typedKey string) error {
	p, err := d.Problem(id)
	if err != nil {
		return err
	}
	target, err := d.linkTargetOf(p, sinkName, typedKey)
	if err != nil {
		return err
	}
	ticket, err := target.sink.Tracker.Inspect(ctx, target.key)
	if err == nil {
		err = target.sink.Tracker.Label(ctx, ticket.Key, p.Problem)
	}
	if errors.Is(err, notify.ErrGone) {
		return RequestError{http.StatusNotFound, fmt.Sprintf("%s: %v", target.key, notify.ErrGone)}
	}
	if err != nil {
		return RequestError{http.StatusBadGateway, err.Error()}
	}
	linked := Record{Sink: target.sink.Name, State: auditsiftv1.DeliveryDelivered, Key: ticket.Key, URL: ticket.URL, SentAt: time.Now()}
	return d.Records.Modify(ctx, recordKey(id, target.sink.Name), func(stored *row) {
		stored.Exists = true
		if stored.Value.Key != ticket.Key {
			stored.Value = linked
		}
	})
}

// linkTarget is a ticket to link: the sink that it is in, and its key as that sink spells it.
type linkTarget struct {
	sink notify.Sink
	key  string
}

func (d *Dispatcher) linkTargetOf(p RoutedProblem, sinkName, typedKey string) (linkTarget, error) {
	var possible, routed []linkTarget
	var badKey error
	for _, sink := range d.Sinks {
		if sink.Tracker == nil || sinkName != "" && sink.Name != sinkName {
			continue
		}
		key, err := sink.Tracker.ParseKey(typedKey)
		if err != nil {
			badKey = cmp.Or(badKey, err)
			continue
		}
		possible = append(possible, linkTarget{sink, key})
		if p.Delivery(sink.Name) != nil {
			routed = append(routed, linkTarget{sink, key})
		}
	}
	switch {
	case len(routed) == 1:
		return routed[0], nil
	case len(possible) == 1:
		return possible[0], nil
	case len(possible) > 1:
		return linkTarget{}, RequestError{http.StatusConflict, "there are several ticket sinks; say which one the ticket is in"}
	case badKey != nil:
		return linkTarget{}, RequestError{http.StatusBadRequest, badKey.Error()}
	}
	return linkTarget{}, RequestError{http.StatusConflict, strings.TrimSpace("the config has no ticket sink " + sinkName)}
}
