// Package lifecycle decides what there is to say about a problem that has been filed,
// and when a closed ticket has to be opened again. It makes no calls and reads no clock.
//
// Start reading at [Since] for news, and at [Relapse] for reopening.
package lifecycle

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Kind is what has happened to a problem.
type Kind string

// The kinds of news.
const (
	Created Kind = "created"
	// Found is the first news for a ticket that existed already, and that was found by
	// its label or linked by a person.
	Found     Kind = "found"
	Spread    Kind = "spread"
	Worsened  Kind = "worsened"
	Stopped   Kind = "stopped"
	Returned  Kind = "returned"
	Withdrawn Kind = "withdrawn"
)

// WaitsForDigest reports whether news of this kind waits for the next digest.
func (k Kind) WaitsForDigest() bool { return k == Spread || k == Worsened }

// Summary is what a sink's readers have been told about a problem.
type Summary struct {
	Title    string `json:"title"`
	Severity string `json:"severity"`
	State    string `json:"state"`
	Count    int64  `json:"count"`
	PerDay   int64  `json:"perDay,omitempty"`
	// Clusters lists every cluster that was ever reported, sorted by name.
	Clusters []string `json:"clusters"`
}

// News is one message about a problem.
type News struct {
	// ID is the same for every try at sending the news.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	Text string `json:"text,omitempty"`
	// Summary is what the readers know once the news has arrived.
	Summary Summary `json:"told"`
}

// First returns the first news of a problem. Its id depends only on what the problem holds, so
// that a second scan of the same logs has nothing to add.
func First(kind Kind, p problem.Problem) *News {
	parts := []string{p.Id}
	for _, f := range p.Findings {
		parts = append(parts, fmt.Sprint(f.Id, f.Count, f.LastSeen.GetSeconds()))
	}
	message := "This problem was seen in " + clusterList(p.Clusters) + "."
	return &News{ID: newsID(parts...), Kind: kind, Text: message, Summary: summarize(p, Summary{})}
}

func newsID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return "auditsift-note-" + hex.EncodeToString(sum[:8])
}

func summarize(p problem.Problem, before Summary) Summary {
	return Summary{
		Title:    cmp.Or(p.Title, before.Title),
		Severity: cmp.Or(p.Severity, before.Severity),
		State:    p.State,
		Count:    p.Count,
		PerDay:   p.RequestsPerDay,
		Clusters: slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Clusters, p.Clusters)))),
	}
}

func clusterList(names []string) string {
	return text.Count(len(names), "cluster") + ": " + text.List(names, 10)
}

// Since returns what has happened to a problem since it was last reported, or nil. previousID
// is the id of the last news. It keeps news that happens twice from having the same id both
// times.
func Since(reported Summary, previousID string, p problem.Problem) *News {
	kind, message := compare(reported, p)
	if kind == "" {
		return nil
	}
	return &News{ID: newsID(previousID, string(kind), message), Kind: kind, Text: message, Summary: summarize(p, reported)}
}

// compare returns the kind and the text of the news. The kind is empty if there is no news.
func compare(reported Summary, p problem.Problem) (Kind, string) {
	kind, message := growth(reported, p)
	switch {
	case p.State == auditsiftv1.StateWithdrawn && reported.State != p.State:
		return Withdrawn, "This is no longer reported on its own. " +
			"Later evidence disproved it, it was exempted, or it turned out to be part of another problem."
	case p.State == auditsiftv1.StateWithdrawn:
		return "", ""
	case p.State == auditsiftv1.StateEnded && reported.State == auditsiftv1.StateActive:
		const stopped = "It has stopped in every cluster that still reports: each has since logged an hour or more without it. "
		return Stopped, strings.TrimSpace(stopped + message)
	case p.State == auditsiftv1.StateActive && reported.State != p.State:
		return Returned, "It is back, in " + clusterList(activeClusters(p)) + "."
	}
	return kind, message
}

func activeClusters(p problem.Problem) (names []string) {
	for _, f := range p.Findings {
		if f.State == auditsiftv1.StateActive {
			names = append(names, f.Cluster)
		}
	}
	return names
}

// growth returns the news that a problem has spread or worsened. If it has done both,
// the kind is Spread and the message says both.
func growth(reported Summary, p problem.Problem) (kind Kind, message string) {
	worse := worsening(reported, p)
	added := slices.DeleteFunc(slices.Clone(p.Clusters), func(name string) bool {
		_, known := slices.BinarySearch(reported.Clusters, name)
		return known
	})
	switch {
	case len(added) > 0:
		spread := fmt.Sprintf("It has spread to %s, which makes %s in all.", clusterList(added), text.Number(len(p.Clusters)))
		return Spread, strings.TrimSpace(spread + " " + worse)
	case worse != "":
		return Worsened, worse
	}
	return "", ""
}

// worsening returns a sentence on how a problem has become worse, or "" if it has not.
func worsening(reported Summary, p problem.Problem) string {
	const rateFactor, countFactor = 2, 10
	switch {
	case finding.SeverityRank(p.Severity) > finding.SeverityRank(reported.Severity):
		return fmt.Sprintf("Its severity has risen from %s to %s.", reported.Severity, p.Severity)
	case reported.PerDay > 0 && p.RequestsPerDay/rateFactor >= reported.PerDay:
		return fmt.Sprintf("It has risen from about %s to %s requests a day.", text.Number(reported.PerDay), text.Number(p.RequestsPerDay))
	case reported.Count > 0 && p.Count/countFactor >= reported.Count:
		return fmt.Sprintf("Its count has grown from %s to %s.", text.Number(reported.Count), text.Number(p.Count))
	}
	return ""
}
