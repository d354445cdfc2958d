package notify

import (
	"errors"
	"time"
)

// ErrGone says that a ticket was deleted, or is hidden from the account.
var ErrGone = errors.New("the ticket does not exist, or the account cannot see it")

// Failure is a call that did not succeed. Any other error from an integration means
// that nothing was sent.
type Failure struct {
	Cause error
	// Unsure is set if the remote service may have acted on the call all the same.
	Unsure bool
	// RetryAfter is how long the remote service asked to be left alone.
	RetryAfter time.Duration
	// Remedy tells a person what to do. It is set only for a refusal that will stand
	// until someone acts.
	Remedy string
	// Status is the HTTP status of the answer, or 0 if there was no answer.
	Status int
}

func (f *Failure) Error() string { return f.Cause.Error() }
func (f *Failure) Unwrap() error { return f.Cause }

// FailureOf returns the [Failure] that err wraps, or the zero Failure if there is none.
func FailureOf(err error) Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return *failure
	}
	return Failure{}
}
