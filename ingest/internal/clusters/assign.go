package clusters

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Naming is what the user has said about the clusters. It takes precedence over what the input says.
type Naming struct {
	// Cluster, if set, is the name of the one cluster that all events belong to.
	Cluster string
	// Folders are fleet folders: each entry of such a folder is a cluster with the entry's name.
	Folders []string
	// Labels are given to every cluster.
	Labels map[string]string
}

// Assign sets each origin's Cluster, and returns the clusters in order of name. There is always at least one.
// A file that does not say which cluster it belongs to goes to the nearest cluster in the folder tree,
// among the clusters whose distribution it does not contradict.
func (c *Census) Assign(naming Naming) []*Cluster {
	identified := c.assignIdentified(naming)
	fallback := &Cluster{Name: naming.Cluster}
	c.assignToNearest(identified, fallback)
	clusters := c.clustersWithEvents(fallback)
	c.addOrigins(clusters[0])
	setNames(clusters)
	for _, cluster := range clusters {
		cluster.setLabels(naming.Labels)
		cluster.workloads.buildIndex()
	}
	slices.SortFunc(clusters, func(a, b *Cluster) int { return strings.Compare(a.Name, b.Name) })
	return clusters
}

// assignIdentified returns a cluster for each name or id that the user, a manifest or an envelope gives.
// It assigns the origins that have such a name or id, and leaves the others' Cluster nil.
func (c *Census) assignIdentified(naming Naming) []*Cluster {
	roots := c.fleetRoots(naming.Folders)
	byKey := map[string]*Cluster{}
	// clusterOf returns nil if nothing identifies the cluster of a file or folder.
	clusterOf := func(location string, declared decode.Cluster) *Cluster {
		nameFromUser := cmp.Or(naming.Cluster, fleetEntry(roots, location))
		key := cmp.Or(nameFromUser, declared.ID, declared.Name)
		if key == "" {
			return nil
		}
		cluster := byKey[key]
		if cluster == nil {
			cluster = &Cluster{Name: nameFromUser}
			byKey[key] = cluster
		}
		cluster.paths = append(cluster.paths, location)
		cluster.distribution = cmp.Or(cluster.distribution, declared.Distribution)
		return cluster
	}
	for _, folder := range slices.Sorted(maps.Keys(c.manifestClusters)) {
		declared := c.manifestClusters[folder]
		cluster := clusterOf(folder, declared)
		if cluster != nil {
			cluster.fromManifests = overlay(cluster.fromManifests, declared)
		}
	}
	for _, origin := range c.Origins {
		origin.Cluster = clusterOf(asFolderPath(origin.Source), origin.Origin.Cluster)
	}
	return slices.Collect(maps.Values(byKey))
}

// fleetRoots returns the path prefixes under which each entry is a cluster. If a fleet folder
// is an archive that holds a single folder, the entries of that inner folder are the clusters.
func (c *Census) fleetRoots(folders []string) (roots []string) {
	for _, folder := range folders {
		root := strings.TrimPrefix(path.Clean(asFolderPath(folder))+"/", "./")
		roots = append(roots, root+c.onlyFolderIn(folder))
	}
	return roots
}

// onlyFolderIn returns the name of an archive's only top-level entry, with a slash, if that entry is a folder.
// Otherwise it returns "".
func (c *Census) onlyFolderIn(archive string) string {
	isFolderByEntry := map[string]bool{}
	for _, origin := range c.Origins {
		if member, ok := strings.CutPrefix(origin.Source, archive+"!"); ok {
			entry, _, isFolder := strings.Cut(strings.TrimPrefix(member, "./"), "/")
			isFolderByEntry[entry] = isFolder
		}
	}
	for entry, isFolder := range isFolderByEntry {
		if isFolder && len(isFolderByEntry) == 1 {
			return entry + "/"
		}
	}
	return ""
}

// fleetEntry returns the name of the entry of a fleet root that holds a file or folder, or "" if no root holds it.
func fleetEntry(roots []string, location string) string {
	for _, root := range roots {
		if below, ok := strings.CutPrefix(location, root); ok {
			entry, _, _ := strings.Cut(below, "/")
			return entry
		}
	}
	return ""
}

// assignToNearest gives each origin that has no cluster yet the nearest identified cluster, or else fallback.
func (c *Census) assignToNearest(identified []*Cluster, fallback *Cluster) {
	type cacheKey struct{ folder, distribution string }
	cache := map[cacheKey]*Cluster{}
	for _, origin := range c.Origins {
		if origin.Cluster != nil {
			continue
		}
		folder, _ := path.Split(asFolderPath(origin.Source))
		distribution := cmp.Or(origin.Origin.Cluster.Distribution, origin.server.describe().Distribution)
		key := cacheKey{folder, distribution}
		if cache[key] == nil {
			candidates := slices.DeleteFunc(slices.Clone(identified), func(cluster *Cluster) bool {
				return distribution != "" && cluster.distribution != "" && cluster.distribution != distribution
			})
			cache[key] = cmp.Or(nearest(candidates, folder), fallback)
		}
		origin.Cluster = cache[key]
	}
}

// nearest returns the cluster that shares the most leading folders with folder. It returns nil if two clusters tie.
func nearest(clusters []*Cluster, folder string) (best *Cluster) {
	mostShared := -1
	for _, cluster := range clusters {
		shared := 0
		for _, location := range cluster.paths {
			shared = max(shared, sharedFolders(location, folder))
		}
		if shared > mostShared {
			best = cluster
			mostShared = shared
		} else if shared == mostShared {
			best = nil
		}
	}
	return best
}

// sharedFolders counts the leading folders that two paths have in common.
func sharedFolders(a, b string) (count int) {
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			count++
		}
	}
	return count
}

// clustersWithEvents returns the clusters that have any audit record or log line, or only fallback
// if no cluster has. It gives each of the returned clusters an Input, which the other clusters lack.
func (c *Census) clustersWithEvents(fallback *Cluster) (clusters []*Cluster) {
	for _, origin := range c.Origins {
		hasEvents := origin.Input.Events+origin.Input.LogLines > 0
		if hasEvents && origin.Cluster.Input == nil {
			origin.Cluster.Input = new(auditsiftv1.Input)
			clusters = append(clusters, origin.Cluster)
		}
	}
	if clusters == nil {
		fallback.Input = new(auditsiftv1.Input)
		return []*Cluster{fallback}
	}
	return clusters
}

// addOrigins adds each origin to its cluster. An origin whose cluster has no events is moved
// to first, so that what was skipped in the origin is still counted.
func (c *Census) addOrigins(first *Cluster) {
	for _, origin := range c.Origins {
		if origin.Cluster.Input == nil {
			origin.Cluster = first
		} else {
			origin.Cluster.fromEnvelopes = overlay(origin.Cluster.fromEnvelopes, origin.Origin.Cluster)
		}
		origin.Cluster.addOrigin(origin, c.formsBySource[origin.Source])
	}
}

// setNames names the clusters that the user has not named. Clusters that declare the same name are named by their ids.
func setNames(clusters []*Cluster) {
	const maxNameBytes = 253
	clustersByName := map[string]int{}
	for _, cluster := range clusters {
		clustersByName[cluster.declared().Name]++
	}
	for _, cluster := range clusters {
		declared := cluster.declared()
		if clustersByName[declared.Name] > 1 && declared.ID != "" {
			declared.Name = declared.ID
		}
		name := cmp.Or(cluster.Name, declared.Name, declared.ID)
		cluster.Name = text.Clip(text.SafeLine(name), maxNameBytes)
	}
}
