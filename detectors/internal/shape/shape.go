// Package shape sorts requests by verb and outcome, so that a detector is handed
// only those that it can have any use for.
package shape

import (
	"net/http"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Set has one bit for each verb with each outcome, and one for a log line.
type Set uint64

const (
	// All is every event.
	All = ^Set(0)
	// LogLine is every event that is no request.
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

// Of takes nil for a log line.
func Of(r *auditsiftv1.Request) Set {
	if r == nil {
		return LogLine
	}
	return 1 << (verbIndex(r.Verb)*outcomeCount + outcomeIndex(r.Code))
}

// Verbs holds every request with one of the verbs, and can hold more.
func Verbs(verbs []string) (all Set) {
	for _, verb := range verbs {
		all |= (1<<outcomeCount - 1) << (verbIndex(verb) * outcomeCount)
	}
	return all
}

// Code holds every request answered with the code, and can hold more.
func Code(code int32) (all Set) {
	for verb := range verbCount {
		all |= 1 << (verb*outcomeCount + outcomeIndex(code))
	}
	return all
}
