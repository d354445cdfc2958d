package traffic

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/shape"
)

// LockAnnotation holds the leader record of a ConfigMap or Endpoints lock.
const LockAnnotation = "control-plane.alpha.kubernetes.io/leader"

// Selectors of kinds of request.
var (
	OnResource  = detectors.Not(detectors.Resource.Is(""))
	OnDiscovery = detectors.All(detectors.Resource.Is(""), detectors.Path.Under("/api", "/apis", "/openapi"))
	OnEvents    = detectors.All(detectors.Resource.Is("events"), detectors.APIGroup.Is("", "events.k8s.io"))
	// OnMetrics are APIs that cannot be watched, and so have to be polled.
	OnMetrics = detectors.APIGroup.Is("metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io")
	// Relayed requests are answered by a kubelet or a workload, not by the API.
	Relayed = detectors.Subresource.Is("log", "exec", "attach", "portforward", "proxy")
	// Rewrite is an update or patch that was stored, or would have been had it changed anything.
	Rewrite = detectors.All(detectors.Verb.Is("update", "patch"), detectors.Succeeded(), OnResource, detectors.Not(OnEvents))

	// OnLock is a Lease, or an older kind of lock as far as the request shows it.
	OnLock = detectors.Any(
		detectors.All(detectors.Resource.Is("leases"), detectors.APIGroup.Is("coordination.k8s.io")),
		detectors.All(detectors.Resource.Is("configmaps", "endpoints"), detectors.Any(
			detectors.UserAgent.Contains("leader-election"),
			detectors.Where(detectors.Name.JQ()+` | test("(^|[-._])((lock|leader|election|leaderelection)($|[-._])|lease$)")`, namesALock),
			WritesLeaderRecord,
		)),
	)
	// MayRenewLock is an update of an Endpoints object that was logged without its body. Little but a lock keeps rewriting one.
	MayRenewLock = detectors.All(detectors.Verb.Is("update"), detectors.Resource.Is("endpoints"),
		detectors.Where(".requestObject == null", func(r *detectors.Request) bool { return len(r.RequestBody) == 0 }))
	WritesLeaderRecord = detectors.Where(`.requestObject | tojson | contains("`+LockAnnotation+`")`, func(r *detectors.Request) bool {
		return bytes.Contains(r.RequestBody, []byte(LockAnnotation))
	})

	ServerError = detectors.ServerError()
	// Provoked is a 5xx that the same request would get from any healthy server.
	Provoked = detectors.All(ServerError, detectors.Any(StuckVersion, TooLarge))
	// StuckVersion and TooLarge go by the server's words, where the log has them.
	StuckVersion = detectors.Any(detectors.Message.Contains("Too large resource version"),
		detectors.All(detectors.Code(http.StatusGatewayTimeout), detectors.Message.Is(""), detectors.Verb.Is("list"), detectors.Not(detectors.Parameter("resourceVersion").Is("", "0"))))
	TooLarge = detectors.Any(detectors.Message.Contains("too large"), detectors.Message.Contains("larger than max"))
	// StreamingList is how client-go tries to start an informer. A server that cannot do it says so, and the client then lists.
	StreamingList = detectors.All(detectors.Verb.Is("watch"), detectors.Any(
		detectors.Parameter("sendInitialEvents").Is("true"), detectors.Message.Contains("sendInitialEvents"),
		// The query can be unknown and the message withheld, as that about Secrets is. Little else makes a watch invalid.
		detectors.All(QueryUnknown, detectors.Code(http.StatusUnprocessableEntity))))
	// WebhookDown is a request that failed because a webhook did.
	WebhookDown = detectors.All(ServerError, detectors.Message.Contains(WebhookFailure))
)

// WebhookFailure stands before the quoted name of a webhook that could not be called.
const WebhookFailure = `failed calling webhook "`

// Lists of fields that name a thing, from the widest.
var (
	Kind       = []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Subresource}
	Collection = []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Subresource, detectors.Namespace}
	Object     = []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Subresource, detectors.Namespace, detectors.Name}
)

// Derived fields.
var (
	// Selection is a list's or watch's selectors.
	Selection = func() detectors.Field {
		labels, fields := detectors.Parameter("labelSelector"), detectors.Parameter("fieldSelector")
		return detectors.NewField(labels.JQ()+" + "+fields.JQ(), func(r *detectors.Request) string { return labels.Of(r) + fields.Of(r) })
	}()
	// Instance is the node, pod or address that sent a request.
	Instance = detectors.NewField(`if .user.username // "" | startswith("system:node:") then .user.username`+
		` else .user.extra["authentication.kubernetes.io/pod-name"][0] // .sourceIPs[0] end`, shape.Instance)
	// Stem is a name with * for its generated part, which starts at its last word
	// or at the first that looks random: web-7d9f8b6c5-x2k4p is web-*. It is
	// empty for a create with generateName, which is logged without a name.
	Stem = detectors.NewField(`.objectRef.name | strings | select(. != "") | split("-") | .[:([(.[:-1] | to_entries[] | select(.value | test("[0-9].*[0-9]|^[a-f]{8}$") or length >= 5 and test("[0-9]|^[^aeiouy]*$")).key), length - 1] | min)] + ["*"] | join("-")`,
		func(r *detectors.Request) string { return stem(r.Name) }).ShownAs(detectors.Name)
	// Home is the namespace that an object is in. A request on a Namespace has the
	// name of that in its place, on some verbs only.
	Home = detectors.NewField(`if .objectRef.resource == "namespaces" then "" else .objectRef.namespace end`, func(r *detectors.Request) string {
		if r.Resource == "namespaces" {
			return ""
		}
		return r.Namespace
	}).ShownAs(detectors.Namespace)
)

func stem(name string) string {
	if name == "" {
		return ""
	}
	kept := 0
	for word := range strings.SplitSeq(name[:strings.LastIndex(name, "-")+1], "-") {
		if kept+len(word) >= strings.LastIndex(name, "-")+1 || looksRandom(word) {
			break
		}
		kept += len(word) + len("-")
	}
	return name[:kept] + "*"
}

// looksRandom knows counters, hashes, UUIDs, and generateName's letters, which have no vowel.
func looksRandom(word string) bool {
	const digits = "0123456789"
	first, last := strings.IndexAny(word, digits), strings.LastIndexAny(word, digits)
	return first < last || len(word) == 8 && strings.Trim(word, "abcdef") == "" || len(word) >= 5 && (first >= 0 || !strings.ContainsAny(word, "aeiouy"))
}

func namesALock(r *detectors.Request) bool {
	for name := r.Name; ; {
		end := strings.IndexAny(name, "-._")
		if end < 0 {
			return name == "lease" || isLockWord(name)
		}
		if isLockWord(name[:end]) {
			return true
		}
		name = name[end+1:]
	}
}

func isLockWord(word string) bool {
	return word == "lock" || word == "leader" || word == "election" || word == "leaderelection"
}
