// Package lifecycle decides what there is to say about a problem that has been filed,
// and when a closed ticket has to be opened again. It makes no calls and reads no clock.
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
	// Found is news for a ticket that was there already, by its label or a link.
	Found     Kind = "found"
	Spread    Kind = "spread"
	Worsened  Kind = "worsened"
	Stopped   Kind = "stopped"
	Returned  Kind = "returned"
	Withdrawn Kind = "withdrawn"
)

// IsDigest reports whether news of this kind waits for the next digest.
func (k Kind) IsDigest() bool { return k == Spread || k == Worsened }

// Told is what a sink's readers know of a problem.
type Told struct {
	Title    string `json:"title"`
	Severity string `json:"severity"`
	State    string `json:"state"`
	Count    int64  `json:"count"`
	PerDay   int64  `json:"perDay,omitempty"`
	// Clusters are all that were ever named, in order.
	Clusters []string `json:"clusters"`
}

// News is one message about a problem.
type News struct {
	// ID is the same for every try at sending it.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	Text string `json:"text,omitempty"`
	// Told is what is known once it has arrived.
	Told Told `json:"told"`
}

// First is the first news of a problem. Its id depends only on what the problem
// holds, so that a second scan of the same logs has nothing to add.
func First(kind Kind, p problem.Problem) *News {
	parts := []string{p.Id}
	for _, f := range p.Findings {
		parts = append(parts, fmt.Sprint(f.Id, f.Count, f.LastSeen.GetSeconds()))
	}
	return &News{ID: reference(parts...), Kind: kind, Text: "This problem was seen in " + clusterList(p.Clusters) + ".", Told: tell(p, Told{})}
}

func reference(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return "auditsift-note-" + hex.EncodeToString(sum[:8])
}

func tell(p problem.Problem, before Told) Told {
	return Told{
		Title: cmp.Or(p.Title, before.Title), Severity: cmp.Or(p.Severity, before.Severity), State: p.State, Count: p.Count, PerDay: p.RequestsPerDay,
		Clusters: slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Clusters, p.Clusters)))),
	}
}

func clusterList(names []string) string {
	return text.Count(len(names), "cluster") + ": " + text.List(names, 10)
}

// Since returns the news since a sink was last told, or nil. previous is the id
// of the last news, which keeps the same news from having the same id twice.
func Since(told Told, previous string, p problem.Problem) *News {
	kind, text := compare(told, p)
	if kind == "" {
		return nil
	}
	return &News{ID: reference(previous, string(kind), text), Kind: kind, Text: text, Told: tell(p, told)}
}

func compare(told Told, p problem.Problem) (Kind, string) {
	kind, text := growth(told, p)
	switch {
	case p.State == auditsiftv1.StateWithdrawn && told.State != p.State:
		return Withdrawn, "This is no longer reported on its own. Later evidence disproved it, it was exempted, or it turned out to be part of another problem."
	case p.State == auditsiftv1.StateWithdrawn:
		return "", ""
	case p.State == auditsiftv1.StateEnded && told.State == auditsiftv1.StateActive:
		return Stopped, strings.TrimSpace("It has stopped in every cluster that still reports: each has since logged an hour or more without it. " + text)
	case p.State == auditsiftv1.StateActive && told.State != p.State:
		return Returned, "It is back, in " + clusterList(activeClusters(p)) + "."
	}
	return kind, text
}

func activeClusters(p problem.Problem) (names []string) {
	for _, f := range p.Findings {
		if f.State == auditsiftv1.StateActive {
			names = append(names, f.Cluster)
		}
	}
	return names
}

func growth(told Told, p problem.Problem) (kind Kind, phrase string) {
	const faster, more = 2, 10
	var sentences []string
	switch {
	case finding.Rank(p.Severity) > finding.Rank(told.Severity):
		kind, sentences = Worsened, []string{fmt.Sprintf("Its severity has risen from %s to %s.", told.Severity, p.Severity)}
	case told.PerDay > 0 && p.RequestsPerDay/faster >= told.PerDay:
		kind, sentences = Worsened, []string{fmt.Sprintf("It has risen from about %s to %s requests a day.", text.Number(told.PerDay), text.Number(p.RequestsPerDay))}
	case told.Count > 0 && p.Count/more >= told.Count:
		kind, sentences = Worsened, []string{fmt.Sprintf("Its count has grown from %s to %s.", text.Number(told.Count), text.Number(p.Count))}
	}
	added := slices.DeleteFunc(slices.Clone(p.Clusters), func(name string) bool {
		_, known := slices.BinarySearch(told.Clusters, name)
		return known
	})
	if len(added) > 0 {
		spread := fmt.Sprintf("It has spread to %s, which makes %s in all.", clusterList(added), text.Number(len(p.Clusters)))
		kind, sentences = Spread, append([]string{spread}, sentences...)
	}
	return kind, strings.Join(sentences, " ")
}
