package deprecatedapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/requestcounts"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// requestCountRule finds the uses in OpenShift's APIRequestCounts, which also give the release that removes an API.
func requestCountRule(walkerTypes int) requestcounts.Rule {
	return requestcounts.Rule{
		ManyTypes: walkerTypes,
		Keep: func(counts *auditsiftv1.RequestCounts) bool {
			return counts.RemovedRelease != "" && requestcounts.Total(counts) > 0
		},
		IsFault: func(row requestcounts.Row) bool {
			return !slices.Contains(bulkVerbs, row.Counts.Verb) || !row.ListsManyTypes()
		},
		Describe: describeCounts,
	}
}

func describeCounts(f *detectors.Finding, rows []requestcounts.Row) {
	var apis []api
	for _, row := range rows {
		c := row.Counts
		apis = append(apis, api{group: c.ApiGroup, version: c.ApiVersion, resource: c.Resource, release: c.RemovedRelease})
	}
	describeUse(f, apis, "sends "+wording.Verbs(f)+" requests to", wording.Count(f.Count, "request")+", by the cluster's APIRequestCounts")
}

// podLogRule finds the uses by the warning that client-go logs for each such request. counts
// shows which components go through every type.
func podLogRule(counts requestcounts.State) podlog.Rule {
	isFault := func(m podlog.Message, _ podlog.Timeline) bool {
		// Discovery prefers a group's newer version, so a component that uses the older one has chosen it.
		parts := m.Latest().Parts(podlog.Deprecated)
		hasNewerVersion := strings.HasPrefix(parts["successor"], parts["group"]+"/")
		return hasNewerVersion || !counts.ListsManyTypes(m.Component)
	}
	return podlog.Rule{Detector: name, Key: lineKey, IsFault: isFault, SearchWords: searchWords, Describe: describeLines}
}

// lineKey counts the warnings about each API as a message of their own.
func lineKey(line podlog.Line) podlog.Key {
	if !line.Is(podlog.Deprecated) || line.IsFromKubernetes() {
		return podlog.Key{}
	}
	parts := line.Parts(podlog.Deprecated)
	warning := fmt.Sprintf("%s/%s %s is deprecated", parts["group"], parts["version"], parts["kind"])
	return podlog.Key{Component: line.Component, Variant: warning}
}

func searchWords(m podlog.Message) []string {
	parts := m.Latest().Parts(podlog.Deprecated)
	words := []string{parts["version"] + " " + parts["kind"] + " is deprecated"}
	if parts["group"] != "" {
		words = append(words, parts["group"]+"/")
	}
	return words
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	var apis []api
	for _, fault := range verdict.Faults {
		parts := fault.Latest().Parts(podlog.Deprecated)
		resource := kube.ResourceOfKind(parts["kind"])
		apis = append(apis, api{group: parts["group"], version: parts["version"], resource: resource, release: parts["release"]})
	}
	describeUse(f, apis, "logs the API server's warning about", podlog.LineRate(f))
}
