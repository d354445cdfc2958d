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
	// Declined is set for a "won't fix". Nothing reopens such a ticket.
	Declined    bool     `json:"declined,omitempty"`
	FixVersions []string `json:"fixVersions,omitempty"`
	// Unfixed is set if auditsift closed the ticket because the problem stopped, and no
	// upgrade explains the stop. A return in any cluster then reopens the ticket.
	Unfixed bool `json:"unfixed,omitempty"`
}

// ClusterState is an affected cluster's state at the time that the ticket was closed. While
// the ticket is open, it is the cluster's present state.
type ClusterState struct {
	Version string `json:"version,omitempty"`
	// Stopped is set once the problem has stopped in the cluster.
	Stopped bool `json:"stopped,omitempty"`
	// Upgraded is when the problem was first seen on another version than Version.
	Upgraded time.Time `json:"upgraded,omitzero"`
}

// ClusterStates holds the state of each affected cluster, by the cluster's name.
type ClusterStates map[string]ClusterState

// upgradeGrace is how long a cluster can carry its new version while the old
// component still runs.
const upgradeGrace = 2 * time.Hour

// Updated returns a copy of the states that is up to date with the problem's findings.
// closure is nil while the ticket is open.
func (s ClusterStates) Updated(p problem.Problem, closure *Closure) ClusterStates {
	next := ClusterStates{}
	maps.Copy(next, s)
	for _, f := range p.Findings {
		current := ClusterState{Version: finding.ReleaseOf(f.Labels), Stopped: f.State != auditsiftv1.StateActive}
		known, isKnown := s[f.Cluster]
		switch {
		case closure == nil:
			next[f.Cluster] = current
		case isKnown:
			known.Stopped = known.Stopped || current.Stopped
			if known.Version != current.Version && known.Upgraded.IsZero() {
				known.Upgraded = f.LastSeen.AsTime()
			}
			next[f.Cluster] = known
		case f.FirstSeen.AsTime().Before(closure.At):
			next[f.Cluster] = current
		case len(s) == 0 && !closure.hasFixVersionFor(current.Version):
			// The ticket was already closed when auditsift first saw it. Assume that whoever
			// closed it knew of this cluster, since no fix version says otherwise.
			next[f.Cluster] = current
		}
	}
	return next
}

// Relapse returns the news that reopens a closed ticket, or nil if the ticket stays
// closed. reported and previousID are as for [Since].
func Relapse(closure Closure, states ClusterStates, reported Summary, previousID string, p problem.Problem) *News {
	if closure.Declined {
		return nil
	}
	var clusters []string
	for _, f := range p.Findings {
		seenAfterClosing := f.LastSeen == nil || f.LastSeen.AsTime().After(closure.At)
		if f.State == auditsiftv1.StateActive && seenAfterClosing && (closure.Unfixed || states.shouldHaveFix(closure, f)) {
			clusters = append(clusters, strings.TrimSuffix(f.Cluster+" on "+finding.ReleaseOf(f.Labels), " on "))
		}
	}
	if clusters == nil {
		return nil
	}
	message := fmt.Sprintf("It has come back since this was closed at %s, in %s.", text.Time(closure.At), clusterList(clusters))
	return &News{ID: newsID(previousID, message), Kind: Returned, Text: message, Summary: summarize(p, reported)}
}

// sameProduct reports whether two versions can belong to one product. Their major numbers may
// differ by one, which allows for a new major release.
func sameProduct(a, b finding.Version) bool {
	return a != nil && b != nil && max(a[0]-b[0], b[0]-a[0]) <= 1
}

// hasFixVersionFor reports whether the ticket names a fix version that can be compared with a
// cluster's version.
func (c *Closure) hasFixVersionFor(version string) bool {
	return slices.ContainsFunc(c.FixVersions, func(fix string) bool {
		return sameProduct(finding.ParseVersion(fix), finding.ParseVersion(version))
	})
}

// shouldHaveFix reports whether a finding's cluster should have had the fix.
func (s ClusterStates) shouldHaveFix(closure Closure, f *auditsiftv1.Finding) bool {
	known, isKnown := s[f.Cluster]
	version := finding.ParseVersion(finding.ReleaseOf(f.Labels))
	var affected, fixes []finding.Version
	appendIfComparable := func(list []finding.Version, name string) []finding.Version {
		if other := finding.ParseVersion(name); sameProduct(version, other) {
			return append(list, other)
		}
		return list
	}
	for _, state := range s {
		affected = appendIfComparable(affected, state.Version)
	}
	for _, name := range closure.FixVersions {
		fixes = appendIfComparable(fixes, name)
	}
	// With no versions to compare, only a new cluster or a return after a stop counts.
	if len(affected)+len(fixes) == 0 {
		return !isKnown || known.Stopped
	}
	// A cluster where the problem never stopped needs an upgrade, and time to finish it.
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
	beforeFix := slices.ContainsFunc(fixes, func(fix finding.Version) bool { return finding.CompareVersions(version, fix) < 0 })
	knownAffected := slices.ContainsFunc(affected, func(old finding.Version) bool { return finding.CompareVersions(version, old) <= 0 })
	return !beforeFix && !knownAffected
}

// StoppedByUpgrade reports whether every cluster that had a problem has moved on
// from the version on which the problem occurred.
func StoppedByUpgrade(p problem.Problem, clusters []*auditsiftv1.Cluster) bool {
	versions := map[string]finding.Version{}
	for _, cluster := range clusters {
		versions[cluster.Name] = finding.ParseVersion(finding.ReleaseOf(cluster.Labels))
	}
	return !slices.ContainsFunc(p.Findings, func(f *auditsiftv1.Finding) bool {
		return finding.CompareVersions(versions[f.Cluster], finding.ParseVersion(finding.ReleaseOf(f.Labels))) <= 0
	})
}
