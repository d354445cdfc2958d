package logline

import (
	"regexp"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// TracebackOpening is how Python begins a stack trace.
const TracebackOpening = "Traceback (most recent"

// PastedFailure stands for the name of a test whose failure was pasted without the name.
const PastedFailure = "pasted failure"

// Category is a set of kinds of message, with one bit for each. One line can be of several kinds.
// The values are not stored, so they can change.
type Category uint32

// These are the kinds of message. The table in signatures.go says how each is recognised.
const (
	Forbidden          Category = 1 << iota // RBAC denied a request.
	Unauthorized                            // The API server did not accept the client's credentials.
	RefusedByAdmission                      // A request was forbidden by something other than RBAC, such as a quota.
	NotFound                                // The API server has no such object.
	APINotServed                            // The API server has no such resource or kind.
	APIUnavailable                          // An aggregated API does not answer.
	Invalid                                 // An object failed validation, or is too large.
	Conflict                                // An object was changed by someone else first.
	AlreadyExists                           // An object to be created exists already.
	Deprecated                              // The API server warned that an API will be removed.
	WebhookFailure                          // The API server could not call an admission webhook.
	ConnectionFailure                       // A call failed in the network, or timed out.
	NamesAPIServer                          // The message has an address, a path or an error of the API server.
	Waiting                                 // The program is waiting for something to be ready.
	Throttled                               // client-go's own rate limiter delayed a request.
	ReconcileError                          // A controller failed to reconcile an object.
	InformerFailure                         // An informer failed to list or watch.
	Panic                                   // A Go program panicked, whether or not it recovered.
	Exit                                    // The process is ending because of an error.
	Start                                   // The process is starting.
	Shutdown                                // The process has been told to stop.
	LeaseLost                               // The process failed to renew its leader lease, or lost it.
	ConditionChange                         // A condition of an OpenShift operator changed.
	OperatorStatus                          // The message may be about a degraded OpenShift operator.
	Bootstrap                               // The message may be about OpenShift's bootstrap, or about etcd's members.
	StuckDeletion                           // A namespace cannot be deleted because objects remain in it.
	NamesFinalizer                          // The message names a finalizer.
	CacheNotSynced                          // The message is about waiting for an informer's cache to sync.
)

// Any reports whether the set has at least one of the given categories.
func (c Category) Any(some Category) bool { return c&some != 0 }

// All reports whether the set has every one of the given categories.
func (c Category) All(some Category) bool { return c&some == some }

// CategoriesOf returns the kinds of message that a line is.
func CategoriesOf(line *auditsiftv1.LogLine) (categories Category) {
	text := matchableText(line.Message)
	atLowLevel := isRoutine(line)
	for i := range signatures {
		s := &signatures[i]
		if (s.atAnyLevel || !atLowLevel) && !categories.Any(s.category) && s.match(text) != nil {
			categories |= s.category
		}
	}
	if line.Level == auditsiftv1.LogLevel_LOG_LEVEL_FATAL {
		categories |= Exit
	}
	return categories
}

// Parts are the named groups of a signature's pattern. A group that the pattern lacks reads as "".
type Parts map[string]string

// Find returns the parts of a message, by the first signature of the category that matches. The result is empty if none does.
func Find(category Category, message string) Parts {
	text := matchableText(message)
	parts := Parts{}
	for i := range signatures {
		s := &signatures[i]
		if s.category != category {
			continue
		}
		groups := s.match(text)
		if groups == nil {
			continue
		}
		for index, value := range groups {
			parts[s.pattern.SubexpNames()[index]] = value
		}
		break
	}
	return parts
}

// isRoutine reports whether a line's own level says that nothing is wrong.
func isRoutine(line *auditsiftv1.LogLine) bool {
	return line.Level == auditsiftv1.LogLevel_LOG_LEVEL_DEBUG || line.Level == auditsiftv1.LogLevel_LOG_LEVEL_INFO
}

var complaintWord = regexp.MustCompile(`(?i)\b(?:error|failed|failure|fatal|unable|cannot|could not|couldn't|warning|denied|refused)\b`)

// noneFailed matches the ways in which a summary uses a complaintWord to say that all went well, such as "0 failed".
var noneFailed = regexp.MustCompile(`(?i)\b(?:0|no|without) (?:error|failed|failure|warning)\b|` +
	`\b(?:error|failed|failure)[=:] ?(?:0|null|<?nil>?|none|false)(?:$|[\s,;)}])`)

// IsWarningOrWorse reports whether a line is a warning or worse. A line with no level is judged by its words.
func IsWarningOrWorse(line *auditsiftv1.LogLine) bool {
	if line.Level != auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED {
		return !isRoutine(line)
	}
	complaints := len(complaintWord.FindAllStringIndex(line.Template, -1))
	if complaints == 0 {
		return false
	}
	negated := len(noneFailed.FindAllStringIndex(matchableText(line.Message), -1))
	return complaints > negated
}
