package logline

import (
	"regexp"
	"slices"
	"strings"
)

// A signature is one wording of a kind of message.
type signature struct {
	category Category
	// atAnyLevel makes info and debug lines count too. By default only warnings, worse, and lines with no level count.
	atAnyLevel bool
	// keywords are required: a message must contain at least one. They spare nearly every line the patterns.
	// A keyword can lack its first letter, so that it matches whether or not that is a capital.
	keywords []string
	// pattern, if set, must match. Its named groups are what [Find] returns.
	pattern *regexp.Regexp
	// unless, if set, must not match.
	unless *regexp.Regexp
}

// maxMatchedBytes is how much of the start of a message signatures look at.
const maxMatchedBytes = 2 << 10

// matchableText returns the part of a message that signatures look at, with its quotes unescaped.
func matchableText(message string) string {
	return unescapeQuotes(message[:min(len(message), maxMatchedBytes)])
}

// match returns nil if a text does not have the signature. Otherwise it returns the pattern's groups,
// which are an empty slice if there is no pattern.
func (s *signature) match(text string) []string {
	if !slices.ContainsFunc(s.keywords, func(word string) bool { return strings.Contains(text, word) }) {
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

// quotedObject is a pattern for how the API server names an object: resource.group "name".
const quotedObject = `(?P<resource>[a-z][a-z0-9]*)(?:\.(?P<group>[a-z0-9.-]+))? "(?P<name>[^"\s]+)"`

// streamingList matches the errors of a client that tries a streaming list on an API server that has none.
var streamingList = regexp.MustCompile(`(?i)sendInitialEvents|watch-?list|watch stream was requested`)

// signatures is the table of known wordings. [Find] tries those of one category in this order.
var signatures = []signature{
	// What the API server answers.
	{
		category: Forbidden,
		keywords: []string{`" cannot `},
		pattern: regexp.MustCompile(`(?:"(?P<name>[^"\s]+)" is )?forbidden: User "(?P<user>[^"]+)" cannot (?P<verb>[a-z]+) ` +
			`(?:path "(?P<path>[^"]+)"|resource "(?P<resource>[^"/]+)(?:/(?P<subresource>[^"]+))?" ` +
			`in API group "(?P<group>[^"]*)"(?: in the namespace "(?P<namespace>[^"]+)")?)`),
	},
	{category: Unauthorized, keywords: []string{"the server has asked for the client to provide credentials"}},
	{
		category: Unauthorized,
		keywords: []string{": Unauthorized"},
		pattern:  regexp.MustCompile(`(?:to (?:list|watch) \*?\S+|resource lock \S+): Unauthorized\b`),
	},
	{
		category: RefusedByAdmission,
		keywords: []string{"is forbidden: "},
		pattern:  regexp.MustCompile(quotedObject + ` is forbidden: `),
		unless:   regexp.MustCompile(`" cannot `),
	},
	{
		category: NotFound,
		keywords: []string{`" not found`},
		pattern:  regexp.MustCompile(`(?:^|[ "=\[(])` + quotedObject + ` not found`),
		// An informer's cache answers in the same words, but in the singular.
		unless: regexp.MustCompile(`(?:^|[ "=\[(])[a-z0-9]*(?:[^s\W]|ss)(?:\.[a-z0-9.-]+)? "[^"\s]+" not found`),
	},
	{
		category: APINotServed,
		keywords: []string{"the server could not find the requested resource"},
		pattern:  regexp.MustCompile(`requested resource \((?P<verb>[a-z]+) (?P<resource>[a-z0-9]+)(?:\.(?P<group>[a-z0-9.-]+))?`),
	},
	{
		category: APINotServed,
		keywords: []string{"the server could not find the requested resource"},
		pattern:  regexp.MustCompile(`to (?P<verb>list|watch) (?P<type>\*?\S+): the server could not`),
	},
	{
		category: APINotServed,
		keywords: []string{"no matches for kind "},
		pattern:  regexp.MustCompile(`no matches for kind "(?P<kind>\w+)" in version "(?:(?P<group>[^"/]+)/)?(?P<version>v\w+)"`),
	},
	{
		category: APIUnavailable,
		keywords: []string{
			"unable to retrieve the complete list of server APIs", "couldn't get resource list for",
			"failed to discover some groups",
		},
		pattern: regexp.MustCompile(`(?:server APIs: |resource list for |map\[)(?P<group>[a-z0-9.-]+)/(?P<version>v\w+)`),
	},
	{
		category: APIUnavailable,
		keywords: []string{
			"the server is currently unable to handle the request", "the server could not find the requested resource",
		},
		pattern: regexp.MustCompile(`\(get [^ .]+\.(?P<group>(?:\w+\.)?metrics\.k8s\.io)`),
	},
	{
		category: Invalid,
		keywords: []string{`" is invalid: `},
		unless:   streamingList,
		pattern:  regexp.MustCompile(`(?P<kind>[A-Z]\w*)(?:\.(?P<group>[a-z0-9.-]+))? "(?P<name>[^"\s]*)" is invalid: (?P<answer>.*)`),
	},
	{
		category: Invalid,
		keywords: []string{"Request entity too large", "etcdserver: request is too large"},
		pattern:  regexp.MustCompile(`(?P<answer>(?:Request entity|etcdserver: request is) too large.*)`),
	},
	{
		category: Conflict,
		keywords: []string{"Operation cannot be fulfilled on "},
		pattern:  regexp.MustCompile(`fulfilled on ` + quotedObject),
	},
	{
		category: AlreadyExists,
		keywords: []string{`" already exists`},
		pattern:  regexp.MustCompile(quotedObject + ` already exists`),
	},
	{
		category:   Deprecated,
		atAnyLevel: true,
		keywords:   []string{", unavailable in v"},
		pattern: regexp.MustCompile(`(?:(?P<group>[a-z0-9.-]+)/)?(?P<version>v\w+) (?P<kind>[A-Z]\w*) is deprecated in v[\d.]+\+, ` +
			`unavailable in v(?P<release>[\d.]+)\+(?:; use (?P<successor>[\w./-]+) [A-Z])?`),
	},
	{
		category: WebhookFailure,
		keywords: []string{`failed calling webhook "`},
		pattern:  regexp.MustCompile(`failed calling webhook "(?P<name>[^"\s]+)": ?(?P<answer>.*)`),
	},

	// Why a call failed, where that is likely to pass.
	{
		category: ConnectionFailure,
		keywords: []string{
			"connection refused", "connection reset", "connection lost", "i/o timeout", "no route to host",
			"network is unreachable", "TLS handshake", "deadline exceeded", "Client.Timeout", "EOF", "broken pipe",
			"connection error", "context canceled", "request timed out", "in the time allotted", "apiserver is shutting down",
			"unable to handle the request",
		},
	},
	{
		category: NamesAPIServer,
		keywords: []string{
			":6443", ".0.1:443", "::1]:443", "/apis/", "/api/v1/", "in the time allotted", "apiserver is shutting down",
			"etcdserver: ",
		},
	},
	{category: Waiting, keywords: []string{"aiting for", "not ready", "not yet", "not available"}},

	// What client-go, controller-runtime and library-go say for every controller.
	{
		category:   Throttled,
		atAnyLevel: true,
		keywords:   []string{"client-side throttling", "Throttling request took"},
		pattern:    regexp.MustCompile(`(?:Waited for|request took) (?P<wait>[0-9.hmµn]+s).*request: (?P<method>[A-Z]+):(?P<url>[^\s"]+)`),
	},
	{
		category:   Throttled,
		atAnyLevel: true,
		keywords:   []string{"client-side throttling"},
		pattern:    regexp.MustCompile(`^Waited before sending request`),
	},
	{
		category: InformerFailure,
		keywords: []string{"ailed to list", "ailed to watch"},
		unless:   streamingList,
		pattern:  regexp.MustCompile(`(?:[Ff]ailed to (?:list|watch) (?P<type>\*[\w.]+|\S*/\w+, (?:Kind|Resource)=\w+): )+(?P<answer>.*)`),
	},
	{category: ReconcileError, keywords: []string{"Reconciler error"}},
	{
		category: ReconcileError,
		keywords: []string{"yncing", "sync ", "Sync ", "econcil", "failed with"},
		unless:   regexp.MustCompile(`^Error syncing pod, skipping|caches? to sync`),
		pattern: regexp.MustCompile(`(?i)\b(?:error (?:while )?(?:syncing|reconciling)|(?:failed|unable) to (?:sync|reconcile)|` +
			`reconcil(?:e|iation) (?:failed|error)|` +
			`sync(?:ing)? (?:"[^"]*"|\{[^}]*\}|\S+) failed)\b|(?:^|err=")\S+ failed with ?: `),
	},
	{
		category: ReconcileError,
		keywords: []string{"queuing", "queueing", "retry", "desired number of replicas"},
		unless:   regexp.MustCompile(`(?i)not re-?queue?ing`),
		pattern: regexp.MustCompile(`(?i)\bre-?queue?ing\b|^error (?:handling|processing) \S+,? \(?(?:retrying|will retry)|` +
			`^(?:err=")?failed to compute desired number of replicas`),
	},
	{category: CacheNotSynced, keywords: []string{"caches to sync", "cache to be synced", "cache to sync"}},
	{
		category: NamesFinalizer,
		keywords: []string{"inalizer"},
		pattern:  regexp.MustCompile(`inalizer:? "?(?P<name>[\w-]+\.[\w./-]*\w)`),
	},

	// The life of a process.
	{
		category:   Panic,
		atAnyLevel: true,
		keywords:   []string{"panic"},
		pattern: regexp.MustCompile(`(?:^panic(?: recovered| occurred)?(?:$|:| error=)|(?:Observed a panic(?: in reconciler)?|` +
			`panic serving \S+|[Rr]ecovered from (?:a )?panic|` +
			`apiserver panic'd on \S+ \S+|\berr(?:or)?"?="?panic)(?:$|[:\s]))[:\s]*(?P<answer>.*)`),
		unless: regexp.MustCompile(`abort Handler|ErrAbortHandler|killing connection/stream|^Event\(|^Status for `),
	},
	// Other programs say "fatal error" too. Go's is known by its trace, or by the runtime's own words.
	{
		category:   Panic,
		atAnyLevel: true,
		keywords: []string{
			"\ngoroutine ", "\nruntime stack:", "error: concurrent map", "error: all goroutines", "error: stack overflow",
			"error: runtime: ", "error: sync: ",
		},
		pattern: regexp.MustCompile(`^fatal error: (?P<answer>.*)`),
	},
	{
		category: Exit,
		keywords: []string{
			"unable to start manager", "problem running manager", "unable to create controller", "Manager exited non-zero",
		},
	},
	{category: Start, atAnyLevel: true, keywords: []string{"ttempting to acquire leader lease", "tarting manager"}},
	{
		category:   Shutdown,
		atAnyLevel: true,
		keywords: []string{
			"SIGTERM", "SIGINT", "hutdown signal", "ermination signal", "eceived signal", "Stopping and waiting for non leader",
		},
	},
	{
		category:   LeaseLost,
		atAnyLevel: true,
		keywords:   []string{"ailed to renew lease"},
		pattern:    regexp.MustCompile(`^[Ff]ailed to renew lease(?: (?P<name>[\w.-]+/[\w.-]+))?`),
	},
	{category: LeaseLost, keywords: []string{"election lost", "stopped leading"}, unless: regexp.MustCompile(`Event[({]`)},

	// What OpenShift's operators say of themselves.
	{
		category:   ConditionChange,
		atAnyLevel: true,
		keywords:   []string{" changed from "},
		pattern:    regexp.MustCompile(`\b(?:Available|Degraded|Progressing) changed from (?:True|False|Unknown) to `),
	},
	{category: OperatorStatus, atAnyLevel: true, keywords: []string{"egraded", "Set ClusterOperator conditions"}},
	{
		category:   Bootstrap,
		atAnyLevel: true,
		keywords:   []string{"ootstrap", "current members", "removed member", "deletion hook", "Install complete"},
	},
	{category: StuckDeletion, keywords: []string{"unexpected items still remain in namespace"}},
}
