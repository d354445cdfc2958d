package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Closure is how a ticket was closed.
type Closure struct {
	At time.Time `json:"at"`
	// Declined is a "won't fix".
	Declined    bool     `json:"declined,omitempty"`
	FixVersions []string `json:"fixVersions,omitempty"`
	// Unfixed is set if auditsift closed it, for a problem that stopped with no upgrade.
	Unfixed bool `json:"unfixed,omitempty"`
}

// Sighting is where a cluster stood when a ticket was closed, or stands while it is open.
type Sighting struct {
	Version string `json:"version,omitempty"`
	// Stopped is set once the problem has stopped there.
	Stopped bool `json:"stopped,omitempty"`
	// Upgraded is the first time that it was seen on another version, with no stop between.
	Upgraded time.Time `json:"upgraded,omitzero"`
}

// Sightings are by cluster.
type Sightings map[string]Sighting

// upgradeGrace is how long a cluster can carry its new version while the old
// component still runs.
const upgradeGrace = 2 * time.Hour

// With returns the sightings brought up to date. closure is nil while the ticket is open.
func (s Sightings) With(p problem.Problem, closure *Closure) Sightings {
	next := Sightings{}
	maps.Copy(next, s)
	for _, f := range p.Findings {
		now := Sighting{Version: finding.ReleaseOf(f.Labels), Stopped: f.State != auditsiftv1.StateActive}
		known, isKnown := s[f.Cluster]
		switch {
		// Of a ticket that was closed when first seen, all is taken to have been known but what a fix version covers.
		case closure == nil, !isKnown && (len(s) == 0 && !closure.claims(now.Version) || f.FirstSeen.AsTime().Before(closure.At)):
			next[f.Cluster] = now
		case isKnown:
			if known.Stopped = known.Stopped || now.Stopped; known.Version != now.Version && known.Upgraded.IsZero() {
				known.Upgraded = f.LastSeen.AsTime()
			}
			next[f.Cluster] = known
		}
	}
	return next
}

// Relapse returns the news that opens a closed ticket again, or nil.
func Relapse(closure Closure, sightings Sightings, told Told, previous string, p problem.Problem) *News {
	if closure.Declined {
		return nil
	}
	var clusters []string
	for _, f := range p.Findings {
		if f.State == auditsiftv1.StateActive && (f.LastSeen == nil || f.LastSeen.AsTime().After(closure.At)) && (closure.Unfixed || sightings.despiteFix(closure, f)) {
			clusters = append(clusters, strings.TrimSuffix(f.Cluster+" on "+finding.ReleaseOf(f.Labels), " on "))
		}
	}
	if clusters == nil {
		return nil
	}
	phrase := fmt.Sprintf("It has come back since this was closed at %s, in %s.", text.Time(closure.At), clusterList(clusters))
	return &News{ID: reference(previous, phrase), Kind: Returned, Text: phrase, Told: tell(p, told)}
}

// sameProduct allows for a new major release. Versions further apart are another product's.
func sameProduct(a, b finding.Version) bool {
	return a != nil && b != nil && max(a[0]-b[0], b[0]-a[0]) <= 1
}

// claims reports whether the ticket names a fix version that a cluster's can be compared with.
func (c *Closure) claims(version string) bool {
	return slices.ContainsFunc(c.FixVersions, func(fix string) bool { return sameProduct(finding.ParseVersion(fix), finding.ParseVersion(version)) })
}

// despiteFix reports whether a finding's cluster should have had the fix.
func (s Sightings) despiteFix(closure Closure, f *auditsiftv1.Finding) bool {
	known, isKnown := s[f.Cluster]
	version := finding.ParseVersion(finding.ReleaseOf(f.Labels))
	var affected, fixes []finding.Version
	related := func(list []finding.Version, text string) []finding.Version {
		if other := finding.ParseVersion(text); sameProduct(version, other) {
			return append(list, other)
		}
		return list
	}
	for _, sighting := range s {
		affected = related(affected, sighting.Version)
	}
	for _, name := range closure.FixVersions {
		fixes = related(fixes, name)
	}
	if len(affected)+len(fixes) == 0 {
		return !isKnown || known.Stopped
	}
	if isKnown && !known.Stopped && (known.Upgraded.IsZero() || f.LastSeen.AsTime().Sub(known.Upgraded) < upgradeGrace) {
		return false
	}
	if len(fixes) > 0 {
		sameMinor := func(other finding.Version) bool { return other.Minor() == version.Minor() }
		// A backport has a fix version of its own. A later release has the latest fix.
		if own := slices.IndexFunc(fixes, sameMinor); own >= 0 {
			fixes = fixes[own : own+1]
		}
		affected = slices.DeleteFunc(affected, func(other finding.Version) bool { return !sameMinor(other) })
	}
	return !slices.ContainsFunc(fixes, func(fix finding.Version) bool { return finding.CompareVersions(version, fix) < 0 }) &&
		!slices.ContainsFunc(affected, func(old finding.Version) bool { return finding.CompareVersions(version, old) <= 0 })
}

// StoppedByUpgrade reports whether every cluster that had a problem has moved on
// from the version on which it had it.
func StoppedByUpgrade(p problem.Problem, clusters []*auditsiftv1.Cluster) bool {
	versions := map[string]finding.Version{}
	for _, cluster := range clusters {
		versions[cluster.Name] = finding.ParseVersion(finding.ReleaseOf(cluster.Labels))
	}
	return !slices.ContainsFunc(p.Findings, func(f *auditsiftv1.Finding) bool {
		return finding.CompareVersions(versions[f.Cluster], finding.ParseVersion(finding.ReleaseOf(f.Labels))) <= 0
	})
}
