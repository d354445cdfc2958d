package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Refusal is an order that cannot be carried out, with the HTTP status for that.
type Refusal struct {
	Status int
	Reason string
}

func (r Refusal) Error() string { return r.Reason }

// File has a problem filed despite hold, a mute, the cap or a low severity. A
// ticket that is gone is filed anew.
func (d *Desk) File(ctx context.Context, id string) error {
	c, err := d.Case(id)
	if err != nil {
		return err
	}
	routes := d.Config.RoutesOf(c.Findings, true)
	if len(routes) == 0 {
		return Refusal{http.StatusConflict, "no sink takes this problem; add one, or a route to one, to the config"}
	}
	for name := range routes {
		err = errors.Join(err, d.Records.Modify(ctx, recordKey(id, name), func(stored *row) {
			if stored.Value.Gone {
				stored.Value = Record{}
			}
			stored.Value.Sink, stored.Value.Ordered, stored.Exists = name, true, true
		}))
	}
	return err
}

var issueKey = regexp.MustCompile(`^[A-Z][A-Z0-9_]*-[0-9]+$`)

// Link makes an existing ticket a problem's own. sinkName can be empty if only one
// Jira sink comes into question.
func (d *Desk) Link(ctx context.Context, id, sinkName, key string) error {
	c, err := d.Case(id)
	if err != nil {
		return err
	}
	if key = strings.ToUpper(strings.TrimSpace(key)); !issueKey.MatchString(key) {
		return Refusal{http.StatusBadRequest, fmt.Sprintf("%q is not an issue key such as OPS-12", key)}
	}
	to, err := d.trackerFor(c, sinkName)
	if err != nil {
		return err
	}
	ticket, err := to.Notifier.(Tracker).Inspect(ctx, key)
	if err == nil {
		err = to.Notifier.(Tracker).Label(ctx, ticket.Key, c.Problem)
	}
	if errors.Is(err, ErrGone) {
		return Refusal{http.StatusNotFound, fmt.Sprintf("%s: %v", key, ErrGone)}
	} else if err != nil {
		return Refusal{http.StatusBadGateway, err.Error()}
	}
	return d.Records.Modify(ctx, recordKey(id, to.Name), func(stored *row) {
		if stored.Value.Key != ticket.Key {
			stored.Value = Record{Sink: to.Name, State: auditsiftv1.DeliveryDelivered, Key: ticket.Key, URL: ticket.URL, SentAt: time.Now()}
		}
		stored.Exists = true
	})
}

func (d *Desk) trackerFor(c Case, name string) (Sink, error) {
	trackers := slices.DeleteFunc(slices.Clone(d.Sinks), func(s Sink) bool {
		_, isTracker := s.Notifier.(Tracker)
		return !isTracker || name != "" && s.Name != name
	})
	if routed := slices.DeleteFunc(slices.Clone(trackers), func(s Sink) bool { return c.Delivery(s.Name) == nil }); len(routed) == 1 {
		return routed[0], nil
	}
	switch len(trackers) {
	case 0:
		return Sink{}, Refusal{http.StatusConflict, strings.TrimSpace("the config has no Jira sink " + name)}
	case 1:
		return trackers[0], nil
	}
	return Sink{}, Refusal{http.StatusConflict, "there are several Jira sinks; say which one the ticket is in"}
}
