// Package shape holds what the engine works out about an event once, for all detectors.
//
// An event's shape is its verb and outcome. A [Set] of shapes lets the engine skip the
// events that a detector has no use for. A [Batch] holds the shapes and the other [Facts]
// of a batch's events, and a [Cursor] is how a detector reaches them.
package shape

import (
	"net/http"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Set is a set of shapes. It has one bit for each verb with each outcome, and one for a log line.
type Set uint64

const (
	// All is every event.
	All = ^Set(0)
	// LogLine is every event that is not a request.
	LogLine = Set(1) << (verbCount * outcomeCount)

	verbCount, outcomeCount = 9, 7
)

func verbIndex(verb string) int {
	switch verb {
	case "get":
		return 1
	case "list":
		return 2
	case "watch":
		return 3
	case "create":
		return 4
	case "update":
		return 5
	case "patch":
		return 6
	case "delete":
		return 7
	case "deletecollection":
		return 8
	}
	return 0
}

func outcomeIndex(code int32) int {
	switch {
	case code/100 == 2:
		return 1
	case code == http.StatusNotFound:
		return 2
	case code == http.StatusConflict:
		return 3
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return 4
	case code == http.StatusTooManyRequests:
		return 5
	case code >= http.StatusInternalServerError:
		return 6
	}
	return 0
}

// Of returns the shape of an event, given its request. A nil request stands for a log line.
func Of(r *auditsiftv1.Request) Set {
	if r == nil {
		return LogLine
	}
	return 1 << (verbIndex(r.Verb)*outcomeCount + outcomeIndex(r.Code))
}

// Verbs returns the shapes of all requests with one of the verbs. Uncommon verbs share
// their shapes, so the set can cover other requests too.
func Verbs(verbs []string) (all Set) {
	const everyOutcome = 1<<outcomeCount - 1
	for _, verb := range verbs {
		all |= everyOutcome << (verbIndex(verb) * outcomeCount)
	}
	return all
}

// Code returns the shapes of all requests answered with the code. Similar codes share
// their shapes, so the set can cover other requests too.
func Code(code int32) (all Set) {
	for verb := range verbCount {
		all |= 1 << (verb*outcomeCount + outcomeIndex(code))
	}
	return all
}
