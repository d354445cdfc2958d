// Package delivery gets each problem to each of its sinks once, and then keeps the
// sinks up to date. It knows a sink only by what the sink declares in a [notify.Sink].
//
// Delivery works from stored state, not from a queue: whatever a sink has not been
// told is due. So an outage of any length, or a restart, loses nothing.
//
// Start reading at [Dispatcher]. worker.go runs one sink, schedule.go picks its next
// step, create.go and update.go take the steps, and record.go is what gets stored.
package delivery

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/kv"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Dispatcher combines the fleet's problems with the routes, the mutes and the delivery
// records. It runs the sinks, and carries out what people ask for through the API.
type Dispatcher struct {
	View    *tracker.View
	Config  config.Config
	Sinks   []notify.Sink
	Records kv.Table[Record]
	Mutes   kv.Table[Mute]

	// mutex guards the last result of Problems, and the inputs that it came from.
	mutex        sync.Mutex
	cached       []RoutedProblem
	cachedInputs inputs
}

// inputs identifies everything that [Dispatcher.Problems] depends on. That includes the
// time, because mutes expire and the hour of the cap slides.
type inputs struct {
	fleet                      *tracker.Fleet
	recordChanges, muteChanges uint64
	second                     int64
}

// RoutedProblem is a problem whose Deliveries and Mute have been filled in.
type RoutedProblem struct {
	problem.Problem
	// unmuted is the problem without its muted findings, which is what sinks are sent.
	// If every finding is muted, it is the whole problem.
	unmuted problem.Problem
	// filings has an entry for each sink that the problem is routed to, by the sink's name.
	filings map[string]config.Filing
}

// isWithdrawn reports whether the problem has no findings left.
func (p RoutedProblem) isWithdrawn() bool { return len(p.Findings) == 0 }

// Problems returns the problems worst first, followed by the withdrawn problems. The
// result is shared, and must not be changed.
func (d *Dispatcher) Problems() []RoutedProblem {
	fleet := d.View.Fleet()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	now := time.Now()
	current := inputs{fleet, d.Records.Changes(), d.Mutes.Changes(), now.Unix()}
	if current == d.cachedInputs {
		return d.cached
	}
	mutes := d.ActiveMutes()
	quota := d.remainingQuota(now)
	var routed []RoutedProblem
	for _, p := range slices.Concat(fleet.Problems, fleet.Withdrawn) {
		next := d.applyMutes(p, mutes, fleet.Clusters)
		d.route(&next, quota)
		routed = append(routed, next)
	}
	d.cached, d.cachedInputs = routed, current
	return routed
}

// Problem returns the problem with the given id. It does not return a withdrawn problem.
func (d *Dispatcher) Problem(id string) (RoutedProblem, error) {
	for _, p := range d.Problems() {
		if p.Id == id && !p.isWithdrawn() {
			return p, nil
		}
	}
	return RoutedProblem{}, RequestError{http.StatusNotFound, fmt.Sprintf("there is no problem %q; auditsift problems lists them", id)}
}

// settings returns the config's notify section, with its defaults.
func (d *Dispatcher) settings() config.Notify { return d.Config.Notify.WithDefaults() }

// remainingQuota returns how many more problems each sink can take under the hourly cap.
func (d *Dispatcher) remainingQuota(now time.Time) map[string]int {
	quota := map[string]int{}
	for _, sink := range d.Sinks {
		quota[sink.Name] = d.settings().MaxNewPerHour
	}
	for _, stored := range d.Records.All() {
		if now.Sub(stored.Value.CreatedAt) < time.Hour {
			quota[stored.Value.Sink]--
		}
	}
	return quota
}

// applyMutes returns a copy of the problem with its Mute and its unmuted part filled in.
func (d *Dispatcher) applyMutes(p problem.Problem, mutes []*auditsiftv1.Mute, clusters []*auditsiftv1.Cluster) RoutedProblem {
	p.Problem = proto.CloneOf(p.Problem)
	routed := RoutedProblem{Problem: p, unmuted: p}
	var lastMute *auditsiftv1.Mute
	unmuted := slices.DeleteFunc(slices.Clone(p.Findings), func(f *auditsiftv1.Finding) bool {
		mute := firstMatch(mutes, f)
		lastMute = cmp.Or(mute, lastMute)
		return mute != nil
	})
	switch {
	case lastMute == nil:
	case len(unmuted) == 0:
		routed.Mute = lastMute
	default:
		routed.unmuted = problem.ByFingerprint(unmuted)[0]
		routed.unmuted.Scope, routed.unmuted.MayBeOutage = p.Scope, p.MayBeOutage
		// Muting a cluster ends the problem there only if that cluster has fallen silent.
		if d.isActiveInLiveCluster(p, clusters) {
			routed.unmuted.State = auditsiftv1.StateActive
		}
	}
	return routed
}

// isActiveInLiveCluster reports whether a problem is active in a cluster that still
// sends logs. clusters must be sorted by name.
func (d *Dispatcher) isActiveInLiveCluster(p problem.Problem, clusters []*auditsiftv1.Cluster) bool {
	byName := func(cluster *auditsiftv1.Cluster, name string) int { return cmp.Compare(cluster.Name, name) }
	return slices.ContainsFunc(p.Findings, func(f *auditsiftv1.Finding) bool {
		index, found := slices.BinarySearchFunc(clusters, f.Cluster, byName)
		isLive := !found || time.Since(clusters[index].LastArrival.AsTime()) <= d.settings().SilentAfter
		return f.State == auditsiftv1.StateActive && isLive
	})
}

// route fills in a problem's filings and Deliveries.
func (d *Dispatcher) route(p *RoutedProblem, quota map[string]int) {
	p.filings = d.Config.RoutesOf(p.unmuted.Findings, false)
	for _, sink := range d.Sinks {
		record := d.record(p.Id, sink.Name).Value
		_, isRouted := p.filings[sink.Name]
		if record.FileRequested && !isRouted {
			p.filings[sink.Name] = d.Config.RoutesOf(p.Findings, true)[sink.Name]
		}
		if state := d.deliveryState(*p, sink, record, quota); state != "" {
			record.Sink = sink.Name
			p.Deliveries = append(p.Deliveries, record.toDelivery(state))
		}
	}
	p.unmuted.Deliveries = p.Deliveries
}

// deliveryState returns the state of a problem's delivery to a sink, or "" if the sink
// has nothing to do with the problem. A problem that may be filed takes one from quota.
func (d *Dispatcher) deliveryState(p RoutedProblem, sink notify.Sink, record Record, quota map[string]int) string {
	_, isRouted := p.filings[sink.Name]
	switch {
	case record.TicketGone && p.isWithdrawn(): // It was a false alarm, and someone deleted its ticket.
		return ""
	case record.isDelivered(), record.State == auditsiftv1.DeliverySending:
		return record.State
	case !isRouted || p.isWithdrawn():
		return ""
	case record.FileRequested: // A person's request overrides mutes, hold and the cap.
	case p.Mute != nil:
		return auditsiftv1.DeliveryMuted
	case d.Config.Notify.Hold:
		return auditsiftv1.DeliveryHeld
	case sink.Uncapped:
	case quota[sink.Name] <= 0:
		return auditsiftv1.DeliveryQueued
	case record.Remedy == "": // A refused problem takes no quota, or it would keep another waiting.
		quota[sink.Name]--
	}
	return cmp.Or(record.State, auditsiftv1.DeliveryWaiting)
}
