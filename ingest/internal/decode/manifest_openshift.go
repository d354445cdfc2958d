package decode

import (
	"cmp"
	"regexp"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// readClusterVersion reports the cluster's id and version, and emits the history of its upgrades.
func readClusterVersion(d *Decoder, m *manifest) {
	var spec struct {
		ClusterID string `json:"clusterID"`
	}
	var status struct {
		Desired struct {
			Version string `json:"version"`
		} `json:"desired"`
		History []struct {
			Version   string `json:"version"`
			Started   string `json:"startedTime"`
			Completed string `json:"completionTime"`
		} `json:"history"`
	}
	parseJSON(m.Spec, &spec) // What is missing stays unknown.
	parseJSON(m.Status, &status)
	object := m.object()
	version := status.Desired.Version
	var details []string
	for _, past := range capped(status.History) {
		version = cmp.Or(version, past.Version)
		rollout := &auditsiftv1.Rollout{StartedMicros: parseMicros(past.Started), CompletedMicros: parseMicros(past.Completed)}
		if rollout.StartedMicros != 0 {
			object.Rollouts = append(object.Rollouts, rollout)
			object.ChangedMicros = max(object.ChangedMicros, rollout.StartedMicros, rollout.CompletedMicros)
			details = append(details, validName(past.Version+" from "+past.Started+" to "+cmp.Or(past.Completed, "now")))
		}
	}
	d.describeOpenShift(Cluster{ID: d.intern(spec.ClusterID), Version: d.intern(version)})
	if len(object.Rollouts) > 0 {
		d.emitObjectState(m, &auditsiftv1.LogLine{Object: object}, strings.Join(details, "; "))
	}
}

// readInfrastructure reports the cluster's name and platform. It emits no event.
func readInfrastructure(d *Decoder, m *manifest) {
	var status struct {
		Name           string `json:"infrastructureName"`
		Platform       string `json:"platform"`
		PlatformStatus struct {
			Type string `json:"type"`
		} `json:"platformStatus"`
	}
	parseJSON(m.Status, &status) // What is missing stays unknown.
	platform := strings.ToLower(cmp.Or(status.PlatformStatus.Type, status.Platform))
	d.describeOpenShift(Cluster{Name: d.intern(status.Name), Platform: d.intern(platform)})
}

// describeOpenShift passes what a manifest says of its OpenShift cluster to the Output.
func (d *Decoder) describeOpenShift(cluster Cluster) {
	cluster.Distribution = "openshift"
	d.stream.hasOutput = true
	d.out.Describe(d.origin.Source, cluster)
}

// collectionStamp matches the first line of the file named timestamp in a must-gather.
var collectionStamp = regexp.MustCompile(`^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+ [+-]\d{4}) \S+ m=\+[\d.]+\r?(?:\n|$)`)

// emitCollectionStart emits the time at which a must-gather began. Its logs may be cut off at any later time.
func (d *Decoder) emitCollectionStart(head []byte) {
	stamp := string(collectionStamp.FindSubmatch(head)[1])
	log := &auditsiftv1.LogLine{
		Message: "The collection began at " + stamp,
		Object:  &auditsiftv1.Object{Kind: auditsiftv1.KindCollection},
	}
	d.emit(d.origin, &auditsiftv1.Event{TimeMicros: parseMicros(stamp), Line: 1, Log: log}, nil)
}
