// Package delivery gets each problem to each sink once.
//
// It works from stored state, not from a queue: whatever problem has no finished
// delivery is due. So an outage of any length, or a restart, loses nothing.
package delivery

import (
	"context"
	"time"

	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// Notifier sends a problem somewhere. It returns a [remote.Failure] for any call
// that may have reached the other side.
type Notifier interface {
	Send(context.Context, tracker.Problem) (Receipt, error)
}

// Finder looks up what an earlier Send created. It returns the zero Receipt if
// there is nothing.
type Finder interface {
	Find(context.Context, tracker.Problem) (Receipt, error)
}

// Receipt names what a Send created.
type Receipt struct{ Key, URL string }

// Sink is a notifier and how to drive it.
type Sink struct {
	Name     string
	Notifier Notifier
	// Finder is nil if nothing can be looked up. A Send whose outcome is unknown is
	// then repeated, since a second message costs less than a lost one.
	Finder Finder
	// FindLag is how long after a Send the Finder can still miss it.
	FindLag time.Duration
	// Pace is the least time between two Sends.
	Pace time.Duration
	// LinksTo names the sinks whose tickets this one's messages link to. It gives
	// them a short head start.
	LinksTo []string
}
