// Package clusters works out which clusters an input holds, and what their labels are.
//
// Start with [Census]. While an input is read, the Census keeps an [Origin] for each source of events.
// Once everything has been read, [Census.Assign] groups the origins into clusters (assign.go).
// pods.go then names the component of each pod's log lines, and collected.go dates a must-gather's manifests.
package clusters

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
)

// maxClusters bounds how many clusters the envelopes of one input can name.
const maxClusters = 10_000

// Census gathers what an input says about its clusters. The zero Census is ready to use.
type Census struct {
	// Origins are in the order in which they were first seen.
	Origins  []*Origin
	byOrigin map[decode.Origin]*Origin
	// last is the latest result of the Origin method. It saves a map lookup for nearly every event.
	last *Origin
	// envelopeClusters is the set of clusters that envelopes have named.
	envelopeClusters map[decode.Cluster]bool
	// manifestClusters holds what each must-gather's manifests say of its cluster, by the must-gather's folder.
	manifestClusters map[string]decode.Cluster
	formsBySource    map[string]decode.Forms
}

// Origin returns the entry for an origin, and adds the entry if the origin is new.
func (c *Census) Origin(from decode.Origin) *Origin {
	if c.last != nil && c.last.Origin == from {
		return c.last
	}
	if c.byOrigin == nil {
		c.byOrigin = map[decode.Origin]*Origin{}
		c.envelopeClusters = map[decode.Cluster]bool{}
	}
	c.envelopeClusters[from.Cluster] = true
	// One cluster past the limit is enough to make CheckSize fail. Further clusters are not remembered.
	if len(c.envelopeClusters) > maxClusters+1 {
		delete(c.envelopeClusters, from.Cluster)
		from.Cluster = decode.Cluster{}
	}
	origin := c.byOrigin[from]
	if origin == nil {
		origin = &Origin{Origin: from, Index: len(c.Origins), EventSource: decode.SourceName(from.Source)}
		c.Origins = append(c.Origins, origin)
		c.byOrigin[from] = origin
	}
	c.last = origin
	return origin
}

// CheckSize fails once the envelopes have named too many clusters.
func (c *Census) CheckSize() error {
	if len(c.envelopeClusters) > maxClusters {
		return source.LimitError(fmt.Sprintf("it names more clusters than the limit of %d", maxClusters))
	}
	return nil
}

// Describe records what the manifest in a file says about the cluster of the must-gather that the file is in.
func (c *Census) Describe(file string, cluster decode.Cluster) {
	file = asFolderPath(file)
	root, _, inMustGather := strings.Cut(file, "cluster-scoped-resources/")
	if !inMustGather {
		root, _ = path.Split(file)
	}
	if c.manifestClusters == nil {
		c.manifestClusters = map[string]decode.Cluster{}
	}
	c.manifestClusters[root] = overlay(c.manifestClusters[root], cluster)
}

// AddForms records the forms in which a source's records were written.
func (c *Census) AddForms(source string, forms decode.Forms) {
	if c.formsBySource == nil {
		c.formsBySource = map[string]decode.Forms{}
	}
	c.formsBySource[source] |= forms
}

// asFolderPath rewrites a source's name with slashes, as if each archive in it were a folder.
func asFolderPath(name string) string { return archiveSeparators.Replace(filepath.ToSlash(name)) }

var archiveSeparators = strings.NewReplacer("!./", "/", "!", "/")

// overlay returns base, with each field replaced that is set in top.
func overlay(base, top decode.Cluster) decode.Cluster {
	return decode.Cluster{
		Name:         cmp.Or(top.Name, base.Name),
		ID:           cmp.Or(top.ID, base.ID),
		Platform:     cmp.Or(top.Platform, base.Platform),
		Distribution: cmp.Or(top.Distribution, base.Distribution),
		Region:       cmp.Or(top.Region, base.Region),
		Version:      cmp.Or(top.Version, base.Version),
	}
}
