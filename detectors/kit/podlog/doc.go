// Package podlog is for writing detectors that read pod logs.
//
// A pod log holds thousands of errors that mean nothing. This package tells a fault
// from them by three tests: it is one component's own trouble, it outlasts any
// install or outage, and it is still going on when the logs end.
//
// Start with [Rule], which makes a detector of a message that keeps being logged. The
// detector says which lines to count and how to word the finding, and a [Persistence]
// says how long is too long. Package informerfailing is a short example.
//
// A detector that weighs a few rare lines against one another embeds [Journals] in its
// State instead, as package leaselost does.
//
// Either is given each log line as a [Line], which is already sorted into the
// well-known kinds of message that [Category] lists.
package podlog
