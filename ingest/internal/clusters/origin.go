package clusters

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Origin is a source of events, such as a file, and what has been read from it. A source whose
// envelopes name several clusters has one Origin for each of those clusters.
type Origin struct {
	decode.Origin
	// Index is the origin's position in Census.Origins.
	Index int
	// EventSource is the value of the Source field in the origin's events.
	EventSource string
	// Input counts the audit records, log lines and skips, including duplicates.
	Input auditsiftv1.Input
	// Cluster is nil until [Census.Assign] sets it.
	Cluster *Cluster

	clusterFacts
}

// clusterFacts are what events reveal about their cluster.
type clusterFacts struct {
	server serverAgent
	pods   pods
	// distribution is the Kubernetes distribution whose own components have made requests, if any have.
	distribution string
	// latestMicros is the latest time in the events.
	latestMicros int64
	// collectionMicros is when the events' must-gather began, or 0 if the events do not say.
	collectionMicros int64
}

// serverAgent is the latest user agent with which the API server called itself, and the time of that request.
type serverAgent struct {
	agent  string
	micros int64
}

var serverVersion = regexp.MustCompile(`^kube-apiserver/v(\d+\.\d+\.\d+)(?:[-+](eks|gke|k3s|rke2))?`)

var platformOfDistribution = map[string]string{"eks": "aws", "gke": "gcp"}

// describe returns what the user agent says about the cluster.
func (s serverAgent) describe() decode.Cluster {
	match := serverVersion.FindStringSubmatch(s.agent)
	if match == nil {
		return decode.Cluster{}
	}
	version, distribution := match[1], match[2]
	return decode.Cluster{Version: version, Distribution: distribution, Platform: platformOfDistribution[distribution]}
}

// Count sums up some events of one origin. Each core fills a Count of its own, and [Origin.Add] then merges it.
type Count struct {
	Records, LogLines int64

	clusterFacts
}

// Reset empties the count, and keeps its memory.
func (c *Count) Reset() {
	clear(c.pods)
	*c = Count{clusterFacts: clusterFacts{pods: c.pods}}
}

// Add counts an event.
func (c *Count) Add(event *auditsiftv1.Event) {
	c.latestMicros = max(c.latestMicros, event.TimeMicros)
	r := event.Request
	if r == nil {
		c.addLogLine(event)
		return
	}
	c.Records++
	c.pods.addFromRequest(r)
	if strings.HasPrefix(r.Username, "eks:") {
		c.distribution = "eks"
	} else if strings.HasPrefix(r.Username, "system:serviceaccount:openshift-") {
		c.distribution = "openshift"
	}
	// Any client can claim the API server's user agent, but not its user name.
	if r.Username == "system:apiserver" && event.TimeMicros >= c.server.micros && strings.HasPrefix(r.UserAgent, "kube-apiserver/v1.") {
		c.server.micros = event.TimeMicros
		if c.server.agent != r.UserAgent {
			c.server.agent = strings.Clone(r.UserAgent)
		}
	}
}

func (c *Count) addLogLine(event *auditsiftv1.Event) {
	c.LogLines++
	c.pods.addFromManifest(event.Log)
	c.latestMicros = max(c.latestMicros, event.Log.Object.GetChangedMicros())
	if event.Log.Object.GetKind() == auditsiftv1.KindCollection {
		c.collectionMicros = event.TimeMicros
	}
}

// Add merges a count into the origin. Counts must be added in the order in which their events were read.
func (o *Origin) Add(more Count) {
	o.Input.Events += more.Records
	o.Input.LogLines += more.LogLines
	if more.server.agent != "" && more.server.micros >= o.server.micros {
		o.server = more.server
	}
	o.AddTime(more.latestMicros)
	o.distribution = cmp.Or(o.distribution, more.distribution)
	o.collectionMicros = max(o.collectionMicros, more.collectionMicros)
	// A request body has no Source. Which audit records a shipper puts in the same body as a pod's
	// log lines is chance, and chance must not decide a component's name.
	if o.Source != "" || more.Records == 0 {
		o.pods.addAll(more.pods)
	}
}

// AddTime records the time of an event. Call it for an event that had no time yet when it was counted.
func (o *Origin) AddTime(micros int64) { o.latestMicros = max(o.latestMicros, micros) }
