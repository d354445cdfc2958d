package logline

import (
	"regexp"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// PastedFailure stands for the name of a test whose failure was pasted without it.
const PastedFailure = "pasted failure"

// Signs is a set of the kinds of message that a line is. The values are not stored.
type Signs uint32

// The kinds of message. The table of signatures says how each is known.
const (
	Forbidden Signs = 1 << iota
	Unauthorized
	RefusedByAdmission
	NotFound
	APINotServed
	APIUnavailable
	Invalid
	Conflict
	AlreadyExists
	Deprecated
	WebhookFailure
	ConnectionFailure
	NamesAPIServer
	Waiting
	Throttled
	ReconcileError
	InformerFailure
	Panic
	Exit
	Start
	Shutdown
	LeaseLost
	ConditionChange
	OperatorStatus
	Bootstrap
	StuckDeletion
	NamesFinalizer
	CacheNotSynced
)

// Any reports whether the set has at least one of some signs.
func (s Signs) Any(some Signs) bool { return s&some != 0 }

// All reports whether the set has each of some signs.
func (s Signs) All(some Signs) bool { return s&some == some }

// A signature is one way to word a kind of message.
type signature struct {
	sign Signs
	// atAnyLevel is set if an info line counts too. A line with no level always does.
	atAnyLevel bool
	// words spare nearly every line the patterns: it must have one of them.
	words []string
	// pattern, if set, must match. Its named groups are what [Find] returns.
	pattern *regexp.Regexp
	// unless, if set, must not.
	unless *regexp.Regexp
}

const maxMatchedBytes = 2 << 10

func words(each ...string) []string { return each }

var expression = regexp.MustCompile

// quotedObject is how the API server names an object: resource.group "name".
const quotedObject = `(?P<resource>[a-z][a-z0-9]*)(?:\.(?P<group>[a-z0-9.-]+))? "(?P<name>[^"\s]+)"`

var streamingList = expression(`(?i)sendInitialEvents|watch-?list|watch stream was requested`)

// signatures are in the order in which [Find] tries them.
var signatures = []signature{
	// What the API server answers.
	{sign: Forbidden, words: words(`" cannot `), pattern: expression(`(?:"(?P<name>[^"\s]+)" is )?forbidden: User "(?P<user>[^"]+)" cannot (?P<verb>[a-z]+) ` +
		`(?:path "(?P<path>[^"]+)"|resource "(?P<resource>[^"/]+)(?:/(?P<subresource>[^"]+))?" in API group "(?P<group>[^"]*)"(?: in the namespace "(?P<namespace>[^"]+)")?)`)},
	{sign: Unauthorized, words: words("the server has asked for the client to provide credentials")},
	{sign: Unauthorized, words: words(": Unauthorized"), pattern: expression(`(?:to (?:list|watch) \*?\S+|resource lock \S+): Unauthorized\b`)},
	{sign: RefusedByAdmission, words: words("is forbidden: "), pattern: expression(quotedObject + ` is forbidden: `), unless: expression(`" cannot `)},
	{sign: NotFound, words: words(`" not found`), pattern: expression(`(?:^|[ "=\[(])` + quotedObject + ` not found`),
		// An informer's cache answers in the same words, but in the singular.
		unless: expression(`(?:^|[ "=\[(])[a-z0-9]*(?:[^s\W]|ss)(?:\.[a-z0-9.-]+)? "[^"\s]+" not found`)},
	{sign: APINotServed, words: words("the server could not find the requested resource"),
		pattern: expression(`requested resource \((?P<verb>[a-z]+) (?P<resource>[a-z0-9]+)(?:\.(?P<group>[a-z0-9.-]+))?`)},
	{sign: APINotServed, words: words("the server could not find the requested resource"), pattern: expression(`to (?P<verb>list|watch) (?P<type>\*?\S+): the server could not`)},
	{sign: APINotServed, words: words("no matches for kind "), pattern: expression(`no matches for kind "(?P<kind>\w+)" in version "(?:(?P<group>[^"/]+)/)?(?P<version>v\w+)"`)},
	{sign: APIUnavailable, words: words("unable to retrieve the complete list of server APIs", "couldn't get resource list for", "failed to discover some groups"),
		pattern: expression(`(?:server APIs: |resource list for |map\[)(?P<group>[a-z0-9.-]+)/(?P<version>v\w+)`)},
	{sign: APIUnavailable, words: words("the server is currently unable to handle the request", "the server could not find the requested resource"),
		pattern: expression(`\(get [^ .]+\.(?P<group>(?:\w+\.)?metrics\.k8s\.io)`)},
	{sign: Invalid, words: words(`" is invalid: `), unless: streamingList,
		pattern: expression(`(?P<kind>[A-Z]\w*)(?:\.(?P<group>[a-z0-9.-]+))? "(?P<name>[^"\s]*)" is invalid: (?P<answer>.*)`)},
	{sign: Invalid, words: words("Request entity too large", "etcdserver: request is too large"), pattern: expression(`(?P<answer>(?:Request entity|etcdserver: request is) too large.*)`)},
	{sign: Conflict, words: words("Operation cannot be fulfilled on "), pattern: expression(`fulfilled on ` + quotedObject)},
	{sign: AlreadyExists, words: words(`" already exists`), pattern: expression(quotedObject + ` already exists`)},
	{sign: Deprecated, atAnyLevel: true, words: words(", unavailable in v"),
		pattern: expression(`(?:(?P<group>[a-z0-9.-]+)/)?(?P<version>v\w+) (?P<kind>[A-Z]\w*) is deprecated in v[\d.]+\+, unavailable in v(?P<release>[\d.]+)\+(?:; use (?P<successor>[\w./-]+) [A-Z])?`)},
	{sign: WebhookFailure, words: words(`failed calling webhook "`), pattern: expression(`failed calling webhook "(?P<name>[^"\s]+)": ?(?P<answer>.*)`)},

	// Why a call failed, where that is likely to pass.
	{sign: ConnectionFailure, words: words("connection refused", "connection reset", "connection lost", "i/o timeout", "no route to host", "network is unreachable",
		"TLS handshake", "deadline exceeded", "Client.Timeout", "EOF", "broken pipe", "connection error", "context canceled", "request timed out",
		"in the time allotted", "apiserver is shutting down", "unable to handle the request")},
	{sign: NamesAPIServer, words: words(":6443", ".0.1:443", "::1]:443", "/apis/", "/api/v1/", "in the time allotted", "apiserver is shutting down", "etcdserver: ")},
	{sign: Waiting, words: words("aiting for", "not ready", "not yet", "not available")},

	// What client-go, controller-runtime and library-go say for every controller.
	{sign: Throttled, atAnyLevel: true, words: words("client-side throttling", "Throttling request took"),
		pattern: expression(`(?:Waited for|request took) (?P<wait>[0-9.hmµn]+s).*request: (?P<method>[A-Z]+):(?P<url>[^\s"]+)`)},
	{sign: Throttled, atAnyLevel: true, words: words("client-side throttling"), pattern: expression(`^Waited before sending request`)},
	{sign: InformerFailure, words: words("ailed to list", "ailed to watch"), unless: streamingList,
		pattern: expression(`(?:[Ff]ailed to (?:list|watch) (?P<type>\*[\w.]+|\S*/\w+, (?:Kind|Resource)=\w+): )+(?P<answer>.*)`)},
	{sign: ReconcileError, words: words("Reconciler error")},
	{sign: ReconcileError, words: words("yncing", "sync ", "Sync ", "econcil", "failed with"), unless: expression(`^Error syncing pod, skipping|caches? to sync`),
		pattern: expression(`(?i)\b(?:error (?:while )?(?:syncing|reconciling)|(?:failed|unable) to (?:sync|reconcile)|reconcil(?:e|iation) (?:failed|error)|` +
			`sync(?:ing)? (?:"[^"]*"|\{[^}]*\}|\S+) failed)\b|(?:^|err=")\S+ failed with ?: `)},
	{sign: ReconcileError, words: words("queuing", "queueing", "retry", "desired number of replicas"), unless: expression(`(?i)not re-?queue?ing`),
		pattern: expression(`(?i)\bre-?queue?ing\b|^error (?:handling|processing) \S+,? \(?(?:retrying|will retry)|^(?:err=")?failed to compute desired number of replicas`)},
	{sign: CacheNotSynced, words: words("caches to sync", "cache to be synced", "cache to sync")},
	{sign: NamesFinalizer, words: words("inalizer"), pattern: expression(`inalizer:? "?(?P<name>[\w-]+\.[\w./-]*\w)`)},

	// The life of a process.
	{sign: Panic, atAnyLevel: true, words: words("panic"),
		pattern: expression(`(?:^panic(?: recovered| occurred)?(?:$|:| error=)|(?:Observed a panic(?: in reconciler)?|panic serving \S+|[Rr]ecovered from (?:a )?panic|` +
			`apiserver panic'd on \S+ \S+|\berr(?:or)?"?="?panic)(?:$|[:\s]))[:\s]*(?P<answer>.*)`),
		unless: expression(`abort Handler|ErrAbortHandler|killing connection/stream|^Event\(|^Status for `)},
	// Other programs say "fatal error" too. Go's is known by its trace, or by the runtime's own words.
	{sign: Panic, atAnyLevel: true, words: words("\ngoroutine ", "\nruntime stack:", "error: concurrent map", "error: all goroutines", "error: stack overflow", "error: runtime: ", "error: sync: "),
		pattern: expression(`^fatal error: (?P<answer>.*)`)},
	{sign: Exit, words: words("unable to start manager", "problem running manager", "unable to create controller", "Manager exited non-zero")},
	{sign: Start, atAnyLevel: true, words: words("ttempting to acquire leader lease", "tarting manager")},
	{sign: Shutdown, atAnyLevel: true, words: words("SIGTERM", "SIGINT", "hutdown signal", "ermination signal", "eceived signal", "Stopping and waiting for non leader")},
	{sign: LeaseLost, atAnyLevel: true, words: words("ailed to renew lease"), pattern: expression(`^[Ff]ailed to renew lease(?: (?P<name>[\w.-]+/[\w.-]+))?`)},
	{sign: LeaseLost, words: words("election lost", "stopped leading"), unless: expression(`Event[({]`)},

	// What OpenShift's operators say of themselves.
	{sign: ConditionChange, atAnyLevel: true, words: words(" changed from "),
		pattern: expression(`\b(?:Available|Degraded|Progressing) changed from (?:True|False|Unknown) to `)},
	{sign: OperatorStatus, atAnyLevel: true, words: words("egraded", "Set ClusterOperator conditions")},
	{sign: Bootstrap, atAnyLevel: true, words: words("ootstrap", "current members", "removed member", "deletion hook", "Install complete")},
	{sign: StuckDeletion, words: words("unexpected items still remain in namespace")},
}

// matchable is the part of a message that signatures are held to.
func matchable(message string) string { return unescaped(message[:min(len(message), maxMatchedBytes)]) }

// match returns the pattern's groups, or an empty slice if there is no pattern. It is nil for no match.
func (s *signature) match(text string) []string {
	if !slices.ContainsFunc(s.words, func(word string) bool { return strings.Contains(text, word) }) {
		return nil
	}
	if s.unless != nil && s.unless.MatchString(text) {
		return nil
	}
	if s.pattern == nil {
		return []string{}
	}
	return s.pattern.FindStringSubmatch(text)
}

// isRoutine reports whether a line's own level says that nothing is wrong.
func isRoutine(line *auditsiftv1.LogLine) bool {
	return line.Level == auditsiftv1.LogLevel_LOG_LEVEL_DEBUG || line.Level == auditsiftv1.LogLevel_LOG_LEVEL_INFO
}

var (
	complaintWord = expression(`(?i)\b(?:error|failed|failure|fatal|unable|cannot|could not|couldn't|warning|denied|refused)\b`)
	// noneFailed is how a summary says that all went well.
	noneFailed = expression(`(?i)\b(?:0|no|without) (?:error|failed|failure|warning)\b|\b(?:error|failed|failure)[=:] ?(?:0|null|<?nil>?|none|false)(?:$|[\s,;)}])`)
)

// IsComplaint reports whether a line is a warning or worse. One with no level goes by its words.
func IsComplaint(line *auditsiftv1.LogLine) bool {
	if line.Level != auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED {
		return !isRoutine(line)
	}
	if !complaintWord.MatchString(line.Template) {
		return false
	}
	return len(noneFailed.FindAllStringIndex(matchable(line.Message), -1)) < len(complaintWord.FindAllStringIndex(line.Template, -1))
}

// SignsOf returns the kinds of message that a line is.
func SignsOf(line *auditsiftv1.LogLine) (signs Signs) {
	text, atLowLevel := matchable(line.Message), isRoutine(line)
	for i := range signatures {
		s := &signatures[i]
		if (s.atAnyLevel || !atLowLevel) && !signs.Any(s.sign) && s.match(text) != nil {
			signs |= s.sign
		}
	}
	if line.Level == auditsiftv1.LogLevel_LOG_LEVEL_FATAL {
		signs |= Exit
	}
	return signs
}

// Parts are the named groups of a signature. One that it lacks reads as "".
type Parts map[string]string

// Find returns the parts of the first signature of a sign that a message has.
func Find(sign Signs, message string) Parts {
	text, parts := matchable(message), Parts{}
	for i := range signatures {
		s := &signatures[i]
		if s.sign != sign {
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
