package clusters

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Cluster is one cluster of an input.
type Cluster struct {
	// Name is empty if nothing says.
	Name string
	// Labels are from the user and the manifests, and Inferred from the events.
	Labels, Inferred map[string]string
	// Input sums its origins'.
	Input *auditsiftv1.Input
	// Forms are how its logs were written down.
	Forms decode.Forms

	workloads                        workloads
	described, enveloped, byItsUsers decode.Cluster
	server                           serverAgent
	// places are the folders and files that are known to be its own.
	places       []string
	distribution string
}

// Naming is what the user has said.
type Naming struct {
	// Cluster, if set, takes everything.
	Cluster string
	// Folders are those in which each entry is a cluster of that name.
	Folders []string
	Labels  map[string]string
}

// fleetRoots returns the folders whose entries are clusters. An archive of one
// folder stands for that folder.
func (c *Census) fleetRoots(folders []string) (roots []string) {
	for _, folder := range folders {
		root, tops := strings.TrimPrefix(path.Clean(slashed(folder))+"/", "./"), map[string]bool{}
		for _, origin := range c.Origins {
			if member, ok := strings.CutPrefix(origin.Source, folder+"!"); ok {
				top, _, isFolder := strings.Cut(strings.TrimPrefix(member, "./"), "/")
				tops[top+"/"] = isFolder
			}
		}
		for top, isFolder := range tops {
			if isFolder && len(tops) == 1 {
				root += top
			}
		}
		roots = append(roots, root)
	}
	return roots
}

func entryOf(roots []string, place string) string {
	for _, root := range roots {
		if below, ok := strings.CutPrefix(place, root); ok {
			entry, _, _ := strings.Cut(below, "/")
			return entry
		}
	}
	return ""
}

// Assign gives each origin its cluster, and returns at least one cluster, in
// order of name. A file that does not say whose it is goes to the cluster that
// lies nearest to it, of those whose distribution it does not contradict.
func (c *Census) Assign(naming Naming) []*Cluster {
	byKey, roots := map[string]*Cluster{}, c.fleetRoots(naming.Folders)
	claim := func(place string, said decode.Cluster) *Cluster {
		given := cmp.Or(naming.Cluster, entryOf(roots, place))
		key := cmp.Or(given, said.ID, said.Name)
		if key == "" {
			return nil
		}
		if byKey[key] == nil {
			byKey[key] = &Cluster{Name: given}
		}
		byKey[key].places, byKey[key].distribution = append(byKey[key].places, place), cmp.Or(byKey[key].distribution, said.Distribution)
		return byKey[key]
	}
	for _, root := range slices.Sorted(maps.Keys(c.described)) {
		if cluster := claim(root, c.described[root]); cluster != nil {
			cluster.described = overlay(cluster.described, c.described[root])
		}
	}
	for _, origin := range c.Origins {
		origin.Cluster = claim(slashed(origin.Source), origin.Origin.Cluster)
	}
	known, unnamed := slices.Collect(maps.Values(byKey)), &Cluster{Name: naming.Cluster}
	nearestTo := map[[2]string]*Cluster{}
	for _, origin := range c.Origins {
		if origin.Cluster != nil {
			continue
		}
		folder, _ := path.Split(slashed(origin.Source))
		distribution := cmp.Or(origin.Origin.Cluster.Distribution, origin.server.describe().Distribution)
		key := [2]string{folder, distribution}
		if nearestTo[key] == nil {
			possible := slices.DeleteFunc(slices.Clone(known), func(cluster *Cluster) bool {
				return distribution != "" && cluster.distribution != "" && cluster.distribution != distribution
			})
			nearestTo[key] = cmp.Or(nearest(possible, folder), unnamed)
		}
		origin.Cluster = nearestTo[key]
	}
	return c.settle(naming, unnamed)
}

// nearest returns nil if two are equally near.
func nearest(clusters []*Cluster, folder string) (best *Cluster) {
	longest := -1
	for _, cluster := range clusters {
		shared := 0
		for _, place := range cluster.places {
			shared = max(shared, sharedFolders(place, folder))
		}
		if shared > longest {
			best, longest = cluster, shared
		} else if shared == longest {
			best = nil
		}
	}
	return best
}

func sharedFolders(a, b string) (count int) {
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			count++
		}
	}
	return count
}

// formsThatHideLines keep grep from seeing one log line at a time. A pod log's other
// forms would only lengthen the commands that read the audit log beside it.
var formsThatHideLines = decode.FormsOf(auditsiftv1.Form_FORM_INDENTED) | decode.FormsOf(auditsiftv1.Form_FORM_WRAPPED) | decode.FormsOf(auditsiftv1.Form_FORM_BASE64)

// settle keeps the clusters that have events. What was skipped elsewhere is
// counted with the first of them.
func (c *Census) settle(naming Naming, unnamed *Cluster) (clusters []*Cluster) {
	for _, origin := range c.Origins {
		if origin.Input.Events+origin.Input.LogLines > 0 && origin.Cluster.Input == nil {
			origin.Cluster.Input, clusters = new(auditsiftv1.Input), append(clusters, origin.Cluster)
		}
	}
	if clusters == nil {
		unnamed.Input, clusters = new(auditsiftv1.Input), append(clusters, unnamed)
	}
	for _, origin := range c.Origins {
		if origin.Cluster.Input == nil {
			origin.Cluster = clusters[0]
		} else {
			origin.Cluster.enveloped = overlay(origin.Cluster.enveloped, origin.Origin.Cluster)
		}
		if wire.AddInput(origin.Cluster.Input, &origin.Input); origin.server.at > origin.Cluster.server.at {
			origin.Cluster.server = origin.server
		}
	}
	for _, origin := range c.Origins {
		origin.Cluster.workloads.pods.addAll(origin.pods)
		origin.Cluster.byItsUsers.Distribution = cmp.Or(origin.Cluster.byItsUsers.Distribution, origin.distribution)
		if origin.Input.Events > 0 {
			origin.Cluster.Forms |= c.forms[origin.Source]
		} else {
			origin.Cluster.Forms |= c.forms[origin.Source] & formsThatHideLines
		}
	}
	holders := map[string]int{}
	for _, cluster := range clusters {
		holders[overlay(cluster.enveloped, cluster.described).Name]++
	}
	for _, cluster := range clusters {
		said := overlay(cluster.enveloped, cluster.described)
		if holders[said.Name] > 1 && said.ID != "" {
			said.Name = said.ID
		}
		const longestName = 253
		cluster.Name = text.Clip(text.Line(cmp.Or(cluster.Name, said.Name, said.ID)), longestName)
		cluster.label(naming.Labels)
		cluster.workloads.index()
	}
	slices.SortFunc(clusters, func(a, b *Cluster) int { return strings.Compare(a.Name, b.Name) })
	return clusters
}

func (c *Cluster) label(given map[string]string) {
	server := overlay(c.byItsUsers, c.server.describe())
	c.Labels, c.Inferred = labels(c.described, ""), labels(overlay(server, c.enveloped), server.Version)
	maps.Copy(c.Labels, given)
}

func labels(said decode.Cluster, kubernetes string) map[string]string {
	all := map[string]string{"platform": said.Platform, "distribution": said.Distribution, "region": said.Region, "version": said.Version, "kubernetes": kubernetes}
	maps.DeleteFunc(all, func(key, value string) bool { return value == "" || !wire.ValidLabel(key, value) })
	return all
}
