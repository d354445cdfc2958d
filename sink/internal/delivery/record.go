package delivery

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/kv"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
)

// Record is all that is stored of one problem in one sink.
type Record struct {
	Sink string `json:"sink"`
	// State is empty before the first try.
	State string `json:"state,omitempty"`
	Key   string `json:"key,omitempty"`
	URL   string `json:"url,omitempty"`
	// Channel is the Slack channel that was configured when the message was posted.
	Channel string `json:"channel,omitempty"`
	// Ordered is set once someone has asked for it to be filed.
	Ordered bool `json:"ordered,omitempty"`
	// CreatedAt counts against the hourly cap.
	CreatedAt time.Time `json:"createdAt,omitzero"`

	// Pending is the intent: news that may or may not have arrived.
	Pending *lifecycle.News `json:"pending,omitempty"`
	// SentAt is when the last call began or, once it is over, ended.
	SentAt time.Time `json:"sentAt,omitzero"`
	// InFlight is set from before a call until its outcome is known.
	InFlight bool   `json:"inFlight,omitempty"`
	Error    string `json:"error,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
	Gone     bool   `json:"gone,omitempty"`

	// Told is nil for a ticket that auditsift has yet to write in.
	Told   *lifecycle.Told `json:"told,omitempty"`
	ToldID string          `json:"toldID,omitempty"`
	ToldAt time.Time       `json:"toldAt,omitzero"`

	// Shown is what the first message says, since ShownAt.
	Shown   shown     `json:"shown,omitzero"`
	ShownAt time.Time `json:"shownAt,omitzero"`

	// Closing is the closure that the pending news is to bring about.
	Closing *lifecycle.Closure `json:"closing,omitempty"`
	// Closure and Sightings are a ticket's, as of LookedAt.
	Closure   *lifecycle.Closure  `json:"closure,omitempty"`
	Sightings lifecycle.Sightings `json:"sightings,omitempty"`
	LookedAt  time.Time           `json:"lookedAt,omitzero"`

	// Silent is the clusters announced, in the record of that notice.
	Silent []string `json:"silent,omitempty"`
}

type row = kv.Row[Record]

func recordKey(problemID, sinkName string) string { return problemID + "." + subject.Escape(sinkName) }

func (r *Record) isDelivered() bool { return r.State == auditsiftv1.DeliveryDelivered }

func (r *Record) receipt() Receipt { return Receipt{r.Key, r.URL} }

// arrived notes that the pending news has.
func (r *Record) arrived(now time.Time) {
	if r.Pending != nil {
		r.Told, r.ToldID, r.ToldAt = &r.Pending.Told, r.Pending.ID, now
	}
	r.Pending, r.Closing, r.SentAt = nil, nil, now
	r.succeeded()
}

func (r *Record) succeeded() { r.InFlight, r.Error, r.Remedy, r.Gone = false, "", "", false }

func (r *Record) failed(err error) {
	r.Error, r.Remedy, r.Gone = text.Clip(text.Line(err.Error()), 1000), "", errors.Is(err, ErrGone)
	if failure, ok := errors.AsType[*remote.Failure](err); ok {
		r.Remedy = failure.Remedy
	}
}

func (r *Record) delivery(state string) *auditsiftv1.Delivery {
	d := &auditsiftv1.Delivery{Sink: r.Sink, State: state, Key: r.Key, Url: r.URL, Error: r.Error, Remedy: r.Remedy}
	if !r.SentAt.IsZero() {
		d.SentAt = timestamppb.New(r.SentAt)
	}
	switch {
	case r.LookedAt.IsZero():
	case r.Closure == nil:
		d.TicketState = auditsiftv1.TicketOpen
	case r.Closure.Declined:
		d.TicketState = auditsiftv1.TicketDeclined
	default:
		d.TicketState = auditsiftv1.TicketClosed
	}
	return d
}

// shown is what a first message depends on. Figures change all the time, and so
// wait for a digest.
type shown struct {
	Standing string `json:"standing"`
	Figures  string `json:"figures"`
}

func showing(p problem.Problem) shown {
	standing := []string{p.State, p.Severity}
	for _, d := range p.Deliveries {
		if d.Url != "" {
			standing = append(standing, d.Key)
		}
	}
	return shown{strings.Join(standing, " "), fmt.Sprint(p.Count, " ", len(p.Clusters), " ", p.Scope.GetText())}
}
