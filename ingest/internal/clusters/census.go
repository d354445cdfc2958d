// Package clusters works out which clusters an input holds, and their labels.
package clusters

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Origin is one source's share of one envelope's cluster, and what was read from it.
type Origin struct {
	decode.Origin
	// Index is its place in the census.
	Index int
	// EventSource is the source that its events have.
	EventSource string
	// Input counts audit records, log lines and skips, copies included.
	Input auditsiftv1.Input
	// Cluster is set by [Census.Assign].
	Cluster *Cluster

	remarks
}

// remarks are what events say of their cluster.
type remarks struct {
	server serverAgent
	pods   pods
	// distribution is the one whose own components have made requests.
	distribution string
	// latestMicros is the latest time that they give, and collectionMicros when their must-gather began.
	latestMicros, collectionMicros int64
}

// serverAgent is the latest user agent that the API server called itself with.
type serverAgent struct {
	agent string
	at    int64
}

// Count is what some events add to their origin.
type Count struct {
	Records, LogLines int64

	remarks
}

// Reset empties the count, and keeps its memory.
func (c *Count) Reset() {
	clear(c.pods)
	*c = Count{remarks: remarks{pods: c.pods}}
}

// Note counts an event.
func (c *Count) Note(event *auditsiftv1.Event) {
	c.latestMicros = max(c.latestMicros, event.TimeMicros)
	r := event.Request
	if r == nil {
		c.noteLine(event)
		return
	}
	c.Records++
	c.pods.noteRequest(r)
	if strings.HasPrefix(r.Username, "eks:") {
		c.distribution = "eks"
	} else if strings.HasPrefix(r.Username, "system:serviceaccount:openshift-") {
		c.distribution = "openshift"
	}
	// Any client can claim the agent, but not the user.
	if r.Username == "system:apiserver" && event.TimeMicros >= c.server.at && strings.HasPrefix(r.UserAgent, "kube-apiserver/v1.") {
		if c.server.at = event.TimeMicros; c.server.agent != r.UserAgent {
			c.server.agent = strings.Clone(r.UserAgent)
		}
	}
}

func (c *Count) noteLine(event *auditsiftv1.Event) {
	c.LogLines++
	c.pods.noteManifest(event.Log)
	c.latestMicros = max(c.latestMicros, event.Log.Object.GetChangedMicros())
	if event.Log.Object.GetKind() == auditsiftv1.KindCollection {
		c.collectionMicros = event.TimeMicros
	}
}

// Add takes the count of events that were read after all before.
func (o *Origin) Add(more Count) {
	o.Input.Events, o.Input.LogLines = o.Input.Events+more.Records, o.Input.LogLines+more.LogLines
	if more.server.agent != "" && more.server.at >= o.server.at {
		o.server = more.server
	}
	o.NoteTime(more.latestMicros)
	o.distribution = cmp.Or(o.distribution, more.distribution)
	o.collectionMicros = max(o.collectionMicros, more.collectionMicros)
	// What a shipper sends in one request is chance, and must not decide a component's name.
	if o.Source != "" || more.Records == 0 {
		o.pods.addAll(more.pods)
	}
}

var serverVersion = regexp.MustCompile(`^kube-apiserver/v(\d+\.\d+\.\d+)(?:[-+](eks|gke|k3s|rke2))?`)

func (s serverAgent) describe() (cluster decode.Cluster) {
	if match := serverVersion.FindStringSubmatch(s.agent); match != nil {
		cluster.Version, cluster.Distribution = match[1], match[2]
		cluster.Platform = map[string]string{"eks": "aws", "gke": "gcp"}[match[2]]
	}
	return cluster
}

// Census gathers what an input says of its clusters. The zero Census is ready to use.
type Census struct {
	Origins   []*Origin
	byOrigin  map[decode.Origin]*Origin
	last      *Origin
	enveloped map[decode.Cluster]bool
	// described is by the folder that a must-gather's manifests speak for.
	described map[string]decode.Cluster
	// forms is by source.
	forms map[string]decode.Forms
}

const maxClusters = 10_000

// Origin returns the entry for an origin, and adds it if it is new.
func (c *Census) Origin(from decode.Origin) *Origin {
	if c.last != nil && c.last.Origin == from {
		return c.last
	}
	if c.byOrigin == nil {
		c.byOrigin, c.enveloped = map[decode.Origin]*Origin{}, map[decode.Cluster]bool{}
	}
	if c.enveloped[from.Cluster] = true; len(c.enveloped) > maxClusters+1 {
		delete(c.enveloped, from.Cluster)
		from.Cluster = decode.Cluster{}
	}
	if c.last = c.byOrigin[from]; c.last == nil {
		c.last = &Origin{Origin: from, Index: len(c.Origins), EventSource: decode.SourceName(from.Source)}
		c.Origins, c.byOrigin[from] = append(c.Origins, c.last), c.last
	}
	return c.last
}

// CheckSize fails once the envelopes have named too many clusters.
func (c *Census) CheckSize() error {
	if len(c.enveloped) > maxClusters {
		return source.LimitError(fmt.Sprintf("it names more clusters than the limit of %d", maxClusters))
	}
	return nil
}

// Describe notes what a manifest says of the must-gather that it lies in.
func (c *Census) Describe(file string, cluster decode.Cluster) {
	file = slashed(file)
	root, _, inMustGather := strings.Cut(file, "cluster-scoped-resources/")
	if !inMustGather {
		root, _ = path.Split(file)
	}
	if c.described == nil {
		c.described = map[string]decode.Cluster{}
	}
	c.described[root] = overlay(c.described[root], cluster)
}

// AddForms notes how a source's records were written down.
func (c *Census) AddForms(source string, forms decode.Forms) {
	if c.forms == nil {
		c.forms = map[string]decode.Forms{}
	}
	c.forms[source] |= forms
}

// slashed treats an archive as a folder.
func slashed(name string) string { return archiveSteps.Replace(filepath.ToSlash(name)) }

var archiveSteps = strings.NewReplacer("!./", "/", "!", "/")

// overlay returns base with each field that top has replaced.
func overlay(base, top decode.Cluster) decode.Cluster {
	return decode.Cluster{
		Name: cmp.Or(top.Name, base.Name), ID: cmp.Or(top.ID, base.ID), Platform: cmp.Or(top.Platform, base.Platform),
		Distribution: cmp.Or(top.Distribution, base.Distribution), Region: cmp.Or(top.Region, base.Region), Version: cmp.Or(top.Version, base.Version),
	}
}
