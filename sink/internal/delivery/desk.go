package delivery

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/kv"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Desk puts the fleet's problems together with the routes, mutes and records, and
// takes people's orders.
type Desk struct {
	View    *tracker.View
	Config  config.Config
	Sinks   []Sink
	Records kv.Table[Record]
	Mutes   kv.Table[Mute]

	mutex   sync.Mutex
	cases   []Case
	casesOf inputs
}

// inputs are what cases are worked out from. Mutes expire and the cap's hour
// slides, so time is one of them.
type inputs struct {
	fleet          *tracker.Fleet
	records, mutes uint64
	second         int64
}

// Case is a problem with its deliveries and mute.
type Case struct {
	problem.Problem
	// heard is the problem without its muted findings, which is what sinks are told of.
	heard   problem.Problem
	filings map[string]config.Filing
}

// Cases returns the problems worst first, and then those that are withdrawn. They
// are shared, and must not be changed.
func (d *Desk) Cases() []Case {
	fleet := d.View.Fleet()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	now := time.Now()
	current := inputs{fleet, d.Records.Changes(), d.Mutes.Changes(), now.Unix()}
	if current == d.casesOf {
		return d.cases
	}
	mutes, room := d.ActiveMutes(), d.room(now)
	d.cases, d.casesOf = nil, current
	for _, p := range slices.Concat(current.fleet.Problems, current.fleet.Retired) {
		d.cases = append(d.cases, d.newCase(p, mutes, room))
	}
	return d.cases
}

// Case finds a problem that stands.
func (d *Desk) Case(id string) (Case, error) {
	for _, c := range d.Cases() {
		if c.Id == id && len(c.Findings) > 0 {
			return c, nil
		}
	}
	return Case{}, Refusal{http.StatusNotFound, fmt.Sprintf("there is no problem %q; auditsift problems lists them", id)}
}

// room is how many more problems each sink can take this hour.
func (d *Desk) room(now time.Time) map[string]int {
	room := map[string]int{}
	for _, each := range d.Sinks {
		room[each.Name] = d.Config.Notify.WithDefaults().MaxNewPerHour
	}
	for _, stored := range d.Records.All() {
		if now.Sub(stored.Value.CreatedAt) < time.Hour {
			room[stored.Value.Sink]--
		}
	}
	return room
}

func (d *Desk) newCase(p problem.Problem, mutes []*auditsiftv1.Mute, room map[string]int) Case {
	p.Problem = proto.CloneOf(p.Problem)
	c := Case{Problem: p, heard: p}
	var lastMute *auditsiftv1.Mute
	unmuted := slices.DeleteFunc(slices.Clone(p.Findings), func(f *auditsiftv1.Finding) bool {
		index := slices.IndexFunc(mutes, func(m *auditsiftv1.Mute) bool { return silences(m, f) })
		if index >= 0 {
			lastMute = mutes[index]
		}
		return index >= 0
	})
	switch {
	case lastMute == nil:
	case len(unmuted) == 0:
		c.Mute = lastMute
	default:
		c.heard = problem.Of(unmuted)[0]
		c.heard.Scope, c.heard.MayBeOutage = p.Scope, p.MayBeOutage
		if d.goesOn(p) {
			c.heard.State = auditsiftv1.StateActive
		}
	}

	c.filings = d.Config.RoutesOf(c.heard.Findings, false)
	for _, each := range d.Sinks {
		record := d.Records.Get(recordKey(p.Id, each.Name)).Value
		if _, routed := c.filings[each.Name]; record.Ordered && !routed {
			c.filings[each.Name] = d.Config.RoutesOf(p.Findings, true)[each.Name]
		}
		if state := d.stateOf(c, each, record, room); state != "" {
			record.Sink = each.Name
			c.Deliveries = append(c.Deliveries, record.delivery(state))
		}
	}
	c.heard.Deliveries = c.Deliveries
	return c
}

// goesOn reports whether a problem is active in a cluster that is still heard from,
// so that a mute passes for a cure only where its cluster is gone.
func (d *Desk) goesOn(p problem.Problem) bool {
	clusters := d.casesOf.fleet.Clusters
	return slices.ContainsFunc(p.Findings, func(f *auditsiftv1.Finding) bool {
		index, found := slices.BinarySearchFunc(clusters, f.Cluster, func(c *auditsiftv1.Cluster, name string) int { return cmp.Compare(c.Name, name) })
		return f.State == auditsiftv1.StateActive && (!found || time.Since(clusters[index].LastArrival.AsTime()) <= d.Config.Notify.WithDefaults().SilentAfter)
	})
}

// stateOf is empty if the sink has nothing to do with the problem. It takes from room.
func (d *Desk) stateOf(c Case, to Sink, record Record, room map[string]int) string {
	_, routed := c.filings[to.Name]
	switch {
	case record.Gone && len(c.Findings) == 0: // A false alarm, and its ticket was deleted.
		return ""
	case record.isDelivered(), record.State == auditsiftv1.DeliverySending:
		return record.State
	case !routed || len(c.Findings) == 0:
		return ""
	case record.Ordered:
	case c.Mute != nil:
		return auditsiftv1.DeliveryMuted
	case d.Config.Notify.Hold:
		return auditsiftv1.DeliveryHeld
	case to.Webhook != nil:
	case room[to.Name] <= 0:
		return auditsiftv1.DeliveryQueued
	case record.Remedy == "": // One that is refused must not keep another waiting.
		room[to.Name]--
	}
	return cmp.Or(record.State, auditsiftv1.DeliveryWaiting)
}

// Status sums up each sink.
func (d *Desk) Status() *auditsiftv1.Status {
	status := &auditsiftv1.Status{Now: timestamppb.Now(), Hold: d.Config.Notify.Hold}
	for _, each := range d.Sinks {
		status.Sinks = append(status.Sinks, d.sinkStatus(each))
	}
	return status
}

func (d *Desk) sinkStatus(of Sink) *auditsiftv1.SinkStatus {
	status := &auditsiftv1.SinkStatus{Name: of.Name, Kind: of.Kind()}
	var worst *auditsiftv1.Delivery
	for _, c := range d.Cases() {
		own := c.Delivery(of.Name)
		switch own.GetState() {
		case "", auditsiftv1.DeliveryMuted:
			continue
		case auditsiftv1.DeliveryDelivered:
			status.Delivered++
		case auditsiftv1.DeliveryQueued:
			status.Queued++
		case auditsiftv1.DeliveryHeld:
			status.Held++
			continue
		default:
			status.Pending++
		}
		// A refusal that someone must mend outranks a failure that may pass.
		if own.Error != "" && c.Mute == nil && (worst == nil ||
			cmp.Or(cmp.Compare(min(1, len(own.Remedy)), min(1, len(worst.Remedy))), own.SentAt.AsTime().Compare(worst.SentAt.AsTime())) > 0) {
			worst = own
		}
	}
	for _, kind := range []string{queuedKey, silentKey} {
		if notice := d.Records.Get(recordKey(kind, of.Name)).Value; worst == nil && notice.Error != "" && time.Since(notice.LookedAt) < 2*longestRefusalPause {
			worst = notice.delivery("")
		}
	}
	status.Error, status.Remedy = worst.GetError(), worst.GetRemedy()
	return status
}
