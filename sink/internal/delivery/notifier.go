// Package delivery gets each problem to each of its sinks once, and keeps them
// told of what becomes of it.
//
// It works from stored state, not from a queue: whatever a sink has not been told
// is due. So an outage of any length, or a restart, loses nothing.
package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
)

// Notifier sends news somewhere. It returns a [remote.Failure] for any call that
// may have reached the other side.
type Notifier interface {
	// Create sends the first news of a problem.
	Create(context.Context, Report) (Receipt, error)
	// Update sends later news.
	Update(context.Context, Receipt, Report) error
	// Check tries the credentials, and changes nothing.
	Check(context.Context) error
}

// Tracker is a notifier whose tickets can be looked up, and that people close.
type Tracker interface {
	// Find returns the zero Receipt if the problem has no ticket.
	Find(context.Context, problem.Problem) (Receipt, error)
	// Label lets Find find a ticket that someone else wrote.
	Label(ctx context.Context, key string, p problem.Problem) error
	// Inspect fails with [ErrGone] if there is no such ticket.
	Inspect(ctx context.Context, key string) (Ticket, error)
}

// ErrGone is a ticket that was deleted, or is hidden from the account.
var ErrGone = errors.New("the ticket does not exist, or the account cannot see it")

// Editor is a notifier whose first message can be rewritten.
type Editor interface {
	Edit(context.Context, Receipt, problem.Problem) error
}

// Announcer is a notifier that takes notices about auditsift itself.
type Announcer interface {
	Announce(ctx context.Context, id, kind, text string) error
}

// Report is news and the problem that it is about. A withdrawn one has no findings.
type Report struct {
	Problem problem.Problem
	News    lifecycle.News
	Filing  config.Filing
}

// Receipt names what a Create made.
type Receipt struct{ Key, URL string }

// Ticket is how a ticket stands now. Its key can differ from the one asked for, after a move.
type Ticket struct {
	Receipt
	// Closure is nil while it is open.
	Closure *lifecycle.Closure
}

// Sink is a notifier and how to drive it.
type Sink struct {
	config.Sink
	Notifier Notifier
	// FindLag is how long after a Create a [Tracker] can still miss it. Any other
	// notifier's call is repeated if its outcome is unknown, since a second message
	// costs less than a lost one.
	FindLag time.Duration
	// Pace is the least time between two calls.
	Pace time.Duration
}
