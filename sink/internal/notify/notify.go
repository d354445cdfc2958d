// Package notify is the contract between package delivery and the integrations,
// which are the packages below this one. Delivery decides what to send and when. An
// integration makes the calls, and declares in a [Sink] what it can do.
//
// Start reading at [Sink]. docs/sinks.md describes how to add a ticket system.
package notify

import (
	"context"
	"net/http"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
)

// Options are what an integration's constructor is given.
type Options struct {
	// Sink is the sink's entry in the config. It has been validated.
	Sink config.Sink
	// Config is the whole config, for an integration that needs the routes or the other sinks.
	Config config.Config
	// Transport carries the HTTP calls. The default is [http.DefaultTransport].
	Transport http.RoundTripper
}

// Sink is an integration's declaration of what it can do. Only Notifier is required.
// Delivery never uses an ability whose field is left at its zero value.
type Sink struct {
	// Name, Kind and Timeout come from the config. The wiring fills them in, so a
	// constructor leaves them out. Timeout bounds one call to the remote service.
	Name, Kind string
	Timeout    time.Duration

	// Notifier creates a ticket or message, and sends later news about it.
	Notifier Notifier
	// Tracker finds tickets and reads their state back. Without a Tracker, a call whose
	// outcome is unknown is repeated, since a second message costs less than a lost one.
	Tracker Tracker
	// Editor rewrites the first message when the problem changes.
	Editor Editor
	// Announcer takes notices about auditsift itself.
	Announcer Announcer
	// Describe says what a dry run prints for a report. By default it prints the
	// problem's title and the text of the news.
	Describe func(Report) Description

	// FilesTickets says that Create makes a ticket, which is open until it is closed.
	// A sink that files tickets goes first, so that other sinks can link to the ticket.
	FilesTickets bool
	// ClosesTickets says that Update closes the ticket when [Report.Close] is set.
	ClosesTickets bool
	// Threads says that Update replies to the first message, and so needs its receipt.
	Threads bool
	// PostsToChannel says that the first message stays in Channel, which the config can
	// change. After such a change, a problem whose message is out of reach is posted anew.
	PostsToChannel bool
	Channel        string
	// DropsRepeats says that the receiver can recognise a repeat by the id of the news.
	// Every try at a Create then has the same id, even if the problem changes meanwhile.
	DropsRepeats bool
	// Uncapped exempts the sink from the hourly cap, which is there to protect people.
	Uncapped bool

	// FindLag is how long after a Create the Tracker's Find can still miss the ticket.
	FindLag time.Duration
	// Pace is the least time between two calls.
	Pace time.Duration
	// RefreshEvery is how often the Editor is called for an active problem that has not
	// changed. Set it for a receiver that expires whatever is not sent again.
	RefreshEvery time.Duration
}

// Notifier sends news about problems. Its methods return a [*Failure] for any call
// that may have reached the remote service.
type Notifier interface {
	// Create sends the first news of a problem. It has the time for one call.
	Create(context.Context, Report) (Receipt, error)
	// Update sends later news, as a comment, a reply or a new message. It has the time
	// for [CallsPerUpdate] calls. After a failure it gets the same news again, so it
	// should skip any step that it can tell has been taken.
	Update(context.Context, Receipt, Report) error
	// Check tries the credentials, and changes nothing.
	Check(context.Context) error
}

// CallsPerUpdate is the most calls that one Update may make to the remote service.
const CallsPerUpdate = 5

// Tracker looks up tickets, which people can close, move and delete.
type Tracker interface {
	// Find searches for the problem's ticket. It returns the zero Receipt if there is none.
	Find(context.Context, problem.Problem) (Receipt, error)
	// Inspect reads a ticket's state. It fails with [ErrGone] if there is no such ticket.
	Inspect(ctx context.Context, key string) (Ticket, error)
	// ParseKey turns what a person typed into a ticket's key, without making a call.
	// Its error is shown to that person.
	ParseKey(typed string) (string, error)
	// Label marks a ticket that a person wrote, so that Find returns it for the problem.
	Label(ctx context.Context, key string, p problem.Problem) error
}

// Editor rewrites the first message about a problem.
type Editor interface {
	// Edit must do no harm when it is repeated.
	Edit(context.Context, Receipt, problem.Problem) error
}

// Announcer takes notices about auditsift itself, such as that a cluster is silent.
type Announcer interface {
	// Announce sends one notice. The id is the same for every try at sending it.
	Announce(ctx context.Context, id, kind, text string) error
}

// Receipt names the ticket or message that a Create made. Both fields can be empty
// for a sink with no [Tracker].
type Receipt struct{ Key, URL string }

// Ticket is the present state of a ticket. If the ticket was moved, its key differs
// from the key that was asked for.
type Ticket struct {
	Receipt
	// Closure is nil while the ticket is open.
	Closure *lifecycle.Closure
}

// Description is what a dry run prints in place of a call.
type Description struct {
	// Action completes "the sink would ..." for a Create. The default is "post".
	Action string
	// Body is the ticket, comment or message as plain text. The default is the
	// problem's title and the text of the news.
	Body string
}
