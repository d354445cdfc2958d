package kube

import (
	"net/http"

	"github.com/auditsift/auditsift/detectors"
)

// Selectors by what a request is sent to.
var (
	// OnResource selects requests for an API resource, as opposed to a path such as /healthz.
	OnResource = detectors.Not(detectors.Resource.Is(""))
	// OnDiscovery selects requests for the discovery and OpenAPI documents.
	OnDiscovery = detectors.All(detectors.Resource.Is(""), detectors.Path.Under("/api", "/apis", "/openapi"))
	// OnEvents selects requests for Kubernetes Events, in either of their API groups.
	OnEvents = detectors.All(detectors.Resource.Is("events"), detectors.APIGroup.Is("", "events.k8s.io"))
	// OnMetrics selects requests to the metrics APIs, which cannot be watched and so have to be polled.
	OnMetrics = detectors.APIGroup.Is("metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io")
	// Relayed selects requests that the API server passes on to a kubelet or a
	// workload, such as logs and exec. Their status code is not the API server's own.
	Relayed = detectors.Subresource.Is("log", "exec", "attach", "portforward", "proxy")
)

// SuccessfulUpdate selects an update or patch that succeeded, whether or not it
// changed the object. It leaves out Events, which are updated to count repeats.
var SuccessfulUpdate = detectors.All(detectors.Verb.Is("update", "patch"), detectors.Succeeded(), OnResource, detectors.Not(OnEvents))

// StreamingList selects a watch that asks for the initial events, which is how
// client-go first tries to start an informer. A server that cannot do that answers
// with an error, and the client then lists, so such an error is no fault.
var StreamingList = detectors.All(detectors.Verb.Is("watch"), detectors.Any(
	detectors.Parameter("sendInitialEvents").Is("true"),
	detectors.Message.Contains("sendInitialEvents"),
	// The query can be unknown and the message withheld, as messages about Secrets are. Little else makes a watch invalid.
	detectors.All(QueryUnknown, detectors.Code(http.StatusUnprocessableEntity)),
))

// WebhookFailurePrefix is the text in the API server's answer that stands right
// before the name of a webhook that could not be called. A quote ends the name.
const WebhookFailurePrefix = `failed calling webhook "`

// Selectors by why a request failed. They go by the server's message, where the log has it.
var (
	// ResourceVersionTooLarge selects a request for a resourceVersion that the server
	// has not reached. Without a message, it takes a list that named a version and timed out.
	ResourceVersionTooLarge = detectors.Any(
		detectors.Message.Contains("Too large resource version"),
		detectors.All(
			detectors.Code(http.StatusGatewayTimeout),
			detectors.Message.Is(""),
			detectors.Verb.Is("list"),
			detectors.Not(detectors.Parameter("resourceVersion").Is("", "0")),
		),
	)
	// ObjectTooLarge selects a request whose object exceeds a size limit of the API server or of etcd.
	ObjectTooLarge = detectors.Any(detectors.Message.Contains("too large"), detectors.Message.Contains("larger than max"))
	// ServerErrorCausedByClient selects a 5xx that the same request would get from any healthy server.
	ServerErrorCausedByClient = detectors.All(detectors.ServerError(), detectors.Any(ResourceVersionTooLarge, ObjectTooLarge))
	// WebhookCallFailed selects a request that failed because an admission webhook could not be called.
	WebhookCallFailed = detectors.All(detectors.ServerError(), detectors.Message.Contains(WebhookFailurePrefix))
)
