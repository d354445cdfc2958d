package delivery

import (
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/kv"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// Record is all that is stored about one problem in one sink. Its JSON keys are part of
// the store's format, so some of them differ from the names of the fields.
type Record struct {
	Sink string `json:"sink"`
	// State is sending, failed or delivered. It is empty before the first try.
	State string `json:"state,omitempty"`
	// Key and URL are the receipt of the ticket or message.
	Key string `json:"key,omitempty"`
	URL string `json:"url,omitempty"`
	// Channel is the channel that was configured when the message was posted.
	Channel string `json:"channel,omitempty"`
	// FileRequested is set once a person has asked for the problem to be filed.
	FileRequested bool `json:"ordered,omitempty"`
	// CreatedAt is when auditsift created the ticket or message, which counts against the
	// hourly cap. It is zero for a ticket that was found or linked.
	CreatedAt time.Time `json:"createdAt,omitzero"`

	// Pending is the news that auditsift set out to send. It may or may not have arrived.
	Pending *lifecycle.News `json:"pending,omitempty"`
	// SentAt is when the last call began or, once that call is over, when it ended.
	SentAt time.Time `json:"sentAt,omitzero"`
	// InFlight is set from just before a call until the call's outcome is known.
	InFlight bool `json:"inFlight,omitempty"`
	// Error is why the last call failed. Remedy is set if a person must act on it.
	Error  string `json:"error,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// TicketGone is set if the last call failed because the ticket is deleted or hidden.
	TicketGone bool `json:"gone,omitempty"`

	// Reported is what the sink's readers know. It is nil for a ticket that auditsift has
	// yet to write in. ReportedID and ReportedAt are the id and time of the last news.
	Reported   *lifecycle.Summary `json:"told,omitempty"`
	ReportedID string             `json:"toldID,omitempty"`
	ReportedAt time.Time          `json:"toldAt,omitzero"`

	// Shown is what the first message has said since ShownAt.
	Shown   messageContent `json:"shown,omitzero"`
	ShownAt time.Time      `json:"shownAt,omitzero"`

	// Closing is the closure that the pending news is to bring about.
	Closing *lifecycle.Closure `json:"closing,omitempty"`
	// Closure is how the ticket was closed, or nil if the ticket was open at CheckedAt.
	Closure *lifecycle.Closure `json:"closure,omitempty"`
	// Clusters is the state of the affected clusters, which decides what reopens the ticket.
	Clusters lifecycle.ClusterStates `json:"sightings,omitempty"`
	// CheckedAt is when the ticket's state was last known. In a notice's record it is when
	// the notice last failed.
	CheckedAt time.Time `json:"lookedAt,omitzero"`

	// Silent lists the clusters that have been announced as silent. Only the record under
	// silentKey has it.
	Silent []string `json:"silent,omitempty"`
}

type row = kv.Row[Record]

// Each sink has three records that are about no problem. In their keys, these words take
// the place of a problem's id, which they can never equal.
const (
	// queuedKey is the record of the notice that the hourly cap has been reached.
	queuedKey = "queued"
	// silentKey is the record of the notice that clusters are silent.
	silentKey = "silent"
	// pauseKey is the record whose SentAt is the end of a Retry-After.
	pauseKey = "pause"
)

func recordKey(problemID, sinkName string) string { return problemID + "." + subject.Escape(sinkName) }

func (d *Dispatcher) record(problemID, sinkName string) row {
	return d.Records.Get(recordKey(problemID, sinkName))
}

func (r *Record) isDelivered() bool { return r.State == auditsiftv1.DeliveryDelivered }

func (r *Record) receipt() notify.Receipt { return notify.Receipt{Key: r.Key, URL: r.URL} }

// markArrived notes that the pending news has reached the sink.
func (r *Record) markArrived() {
	now := time.Now()
	if r.Pending != nil {
		r.Reported, r.ReportedID, r.ReportedAt = &r.Pending.Summary, r.Pending.ID, now
	}
	r.Pending = nil
	r.Closing = nil
	r.SentAt = now
	r.clearFailure()
}

// clearFailure notes that no call is in flight, and that none has failed.
func (r *Record) clearFailure() {
	r.InFlight, r.TicketGone = false, false
	r.Error, r.Remedy = "", ""
}

func (r *Record) setFailure(err error) {
	const maxErrorBytes = 1000
	r.Error = text.Clip(text.SafeLine(err.Error()), maxErrorBytes)
	r.Remedy = notify.FailureOf(err).Remedy
	r.TicketGone = errors.Is(err, notify.ErrGone)
}

// abandonCreate notes that a create had no effect, and gives its place under the cap back.
func (r *Record) abandonCreate() {
	r.State = auditsiftv1.DeliveryFailed
	r.InFlight = false
	r.CreatedAt = time.Time{}
}

// setShown notes that the first message now shows the problem as it is.
func (r *Record) setShown(p problem.Problem) {
	r.Shown = contentOf(p)
	r.ShownAt = time.Now()
}

// settleClosing ends a close that was left pending, once the ticket has been read back.
// Either the close worked though its answer was lost, or it was refused and the problem
// is active again, so the close is no longer wanted.
func (r *Record) settleClosing(p problem.Problem) {
	switch {
	case r.Closing == nil:
	case r.Closure != nil:
		r.Closure.Unfixed = r.Closing.Unfixed && len(r.Closure.FixVersions) == 0
		r.markArrived()
	case p.State == auditsiftv1.StateActive:
		r.markArrived()
	}
}

// dropOvertakenNews drops news that was waiting, perhaps through an outage, when someone
// closed the ticket. News of a return is kept, unless the ticket was declined.
func (r *Record) dropOvertakenNews() {
	if r.Pending != nil && r.Closure != nil && (r.Closure.Declined || r.Pending.Kind != lifecycle.Returned) {
		r.Pending = nil
	}
}

// toDelivery returns the record as the API shows it.
func (r *Record) toDelivery(state string) *auditsiftv1.Delivery {
	d := &auditsiftv1.Delivery{Sink: r.Sink, State: state, Key: r.Key, Url: r.URL, Error: r.Error, Remedy: r.Remedy}
	if !r.SentAt.IsZero() {
		d.SentAt = timestamppb.New(r.SentAt)
	}
	switch {
	case r.CheckedAt.IsZero():
	case r.Closure == nil:
		d.TicketState = auditsiftv1.TicketOpen
	case r.Closure.Declined:
		d.TicketState = auditsiftv1.TicketDeclined
	default:
		d.TicketState = auditsiftv1.TicketClosed
	}
	return d
}
