package decode

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// manifest is what every Kubernetes object has. The rest is read by its kind.
type manifest struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Namespace    string   `json:"namespace"`
		Name         string   `json:"name"`
		Created      string   `json:"creationTimestamp"`
		Deleted      string   `json:"deletionTimestamp"`
		GraceSeconds int64    `json:"deletionGracePeriodSeconds"`
		Finalizers   []string `json:"finalizers"`
	} `json:"metadata"`
	Spec   json.RawMessage `json:"spec"`
	Status json.RawMessage `json:"status"`

	raw  []byte
	line int64
}

const openShiftConfig = "config.openshift.io/v1"

// manifestReaders are by kind. An object of any other kind matters only while it is being deleted.
func manifestReaders() map[string]func(*Decoder, *manifest) {
	return map[string]func(*Decoder, *manifest){
		"Pod": readPod, "Event": readEvent, "Namespace": readConditions, "ClusterOperator": readConditions,
		"ClusterVersion": readClusterVersion, "Infrastructure": readInfrastructure, "APIRequestCount": readRequestCounts,
	}
}

type kindMark struct{ kind, key string }

// kindMarks tell the kind of an item in a typed list, which does not give its own. Each is a key that only that kind has.
var kindMarks = []kindMark{
	{"Event", "involvedObject"}, {"Event", "regarding"}, {"Pod", "qosClass"}, {"Pod", "containerStatuses"}, {"Namespace", "kubernetes.io/metadata.name"},
}

// manifestObject decodes a Kubernetes object in JSON. An object that a pod logs is none.
func manifestObject(d *Decoder, found object) bool {
	if found.child("metadata").text("name") == "" && found.text("apiVersion") != openShiftConfig || d.writer.pod != "" || d.depth > 0 {
		return false
	}
	if found.fields["kind"] == nil && found.fields["spec"] == nil && found.fields["involvedObject"] == nil && found.fields["regarding"] == nil && found.fields["data"] == nil {
		return false
	}
	d.readManifest(found.raw, found.line)
	return true
}

func (d *Decoder) readManifest(raw []byte, line int64) {
	d.stream.hasManifests = true
	m := &manifest{raw: raw, line: line}
	if !parse(raw, m) {
		d.skip(Malformed, line)
		return
	}
	for _, mark := range kindMarks {
		if m.Kind == "" && strings.Contains(asText(raw), `"`+mark.key+`":`) {
			m.Kind = mark.kind
		}
	}
	// Custom resources use these kinds' names too.
	isBuiltIn := slices.Contains([]string{"", "v1", "events.k8s.io/v1", "events.k8s.io/v1beta1", openShiftConfig, "apiserver.openshift.io/v1"}, m.APIVersion)
	switch read := manifestReaders()[m.Kind]; {
	case m.Kind == "Secret", m.Kind == "":
	case read != nil && isBuiltIn:
		read(d, m)
	case m.Metadata.Deleted != "":
		d.emitState(m, &auditsiftv1.LogLine{Object: m.object()}, "")
	}
}

// object returns what the metadata says.
func (m *manifest) object() *auditsiftv1.Object {
	object := &auditsiftv1.Object{
		Kind: name(m.Kind), Namespace: name(m.Metadata.Namespace), Name: name(m.Metadata.Name),
		CreatedMicros: parseMicros(m.Metadata.Created), DeletionMicros: parseMicros(m.Metadata.Deleted),
	}
	if group, _, hasGroup := strings.Cut(m.APIVersion, "/"); hasGroup {
		object.ApiGroup = name(group)
	}
	object.ChangedMicros = max(object.CreatedMicros, object.DeletionMicros-m.Metadata.GraceSeconds*1e6)
	if object.DeletionMicros != 0 {
		for _, finalizer := range firstFew(m.Metadata.Finalizers) {
			object.Finalizers = append(object.Finalizers, name(finalizer))
		}
	}
	return object
}

// firstFew bounds a list, to keep any one event well inside a batch.
func firstFew[T any](list []T) []T { return list[:min(len(list), 32)] }

// NotYetDated is the time of an object's state. When that was collected shows only in the rest of the input.
const NotYetDated = -1

// emitState words an object's state. The words take in all that can change, since they are what tells a copy.
func (d *Decoder) emitState(m *manifest, log *auditsiftv1.LogLine, details string) {
	object := log.Object
	if object.Name == "" {
		return
	}
	log.Message = object.Kind + " " + strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
	if object.DeletionMicros != 0 {
		log.Message += " is being deleted since " + name(m.Metadata.Deleted)
	}
	if len(object.Finalizers) > 0 {
		log.Message += ", with the finalizers " + strings.Join(object.Finalizers, ", ")
	}
	if details != "" {
		log.Message += ": " + details
	}
	log.Message = borrow(log.Message, maxMessageBytes)
	d.emit(d.origin, &auditsiftv1.Event{TimeMicros: NotYetDated, Line: m.line, Log: log}, nil)
}

// quotedText is free text from a manifest, which is treated as a log's is.
func quotedText(text string) string {
	if mentionsAudit([]byte(text)) {
		return redacted
	}
	return redactLog(borrow(text, maxPathBytes))
}

func readEvent(d *Decoder, m *manifest) {
	type reference struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	}
	var event struct {
		InvolvedObject reference `json:"involvedObject"`
		Regarding      reference `json:"regarding"`
		Message        string    `json:"message"`
		Note           string    `json:"note"`
		Count          int64     `json:"count"`
		First          string    `json:"firstTimestamp"`
		Last           string    `json:"lastTimestamp"`
		At             string    `json:"eventTime"`
		Series         struct {
			Count int64  `json:"count"`
			Last  string `json:"lastObservedTime"`
		} `json:"series"`
	}
	if !parse(m.raw, &event) {
		d.skip(Malformed, m.line)
		return
	}
	message, about := cmp.Or(event.Message, event.Note), cmp.Or(event.InvolvedObject, event.Regarding)
	if message == "" || mentionsAudit([]byte(message)) {
		return
	}
	object := m.object()
	object.Count = max(1, event.Count, event.Series.Count)
	object.CreatedMicros = parseMicros(cmp.Or(event.First, event.At, m.Metadata.Created))
	stamp := cmp.Or(event.Series.Last, event.Last, event.At, m.Metadata.Created)
	log := &auditsiftv1.LogLine{
		Message: redactLog(borrow(message, maxMessageBytes)), Stamp: name(stamp), Object: object,
		Subject: name(strings.TrimPrefix(about.Namespace+"/"+about.Name, "/")),
	}
	d.emit(d.origin, &auditsiftv1.Event{TimeMicros: parseMicros(stamp), Line: m.line, Log: log}, nil)
}

func readConditions(d *Decoder, m *manifest) {
	var status struct {
		Conditions []struct {
			Type    string `json:"type"`
			Status  string `json:"status"`
			Reason  string `json:"reason"`
			Message string `json:"message"`
			Changed string `json:"lastTransitionTime"`
		} `json:"conditions"`
	}
	parse(m.Status, &status) // An object with no status has no conditions.
	object := m.object()
	if m.Kind == "Namespace" && object.DeletionMicros == 0 {
		return
	}
	var details []string
	for _, c := range firstFew(status.Conditions) {
		condition := &auditsiftv1.Condition{Type: name(c.Type), Status: name(c.Status), Reason: name(c.Reason), Message: quotedText(c.Message)}
		object.Conditions = append(object.Conditions, condition)
		object.ChangedMicros = max(object.ChangedMicros, parseMicros(c.Changed))
		if c.Status == "True" {
			details = append(details, condition.Type+" ("+condition.Message+")")
		}
	}
	d.emitState(m, &auditsiftv1.LogLine{Object: object}, strings.Join(details, "; "))
}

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
	parse(m.Spec, &spec) // What is missing stays unknown.
	parse(m.Status, &status)
	object, version := m.object(), status.Desired.Version
	var details []string
	for _, past := range firstFew(status.History) {
		version = cmp.Or(version, past.Version)
		rollout := &auditsiftv1.Rollout{StartedMicros: parseMicros(past.Started), CompletedMicros: parseMicros(past.Completed)}
		if rollout.StartedMicros != 0 {
			object.Rollouts = append(object.Rollouts, rollout)
			object.ChangedMicros = max(object.ChangedMicros, rollout.StartedMicros, rollout.CompletedMicros)
			details = append(details, name(past.Version+" from "+past.Started+" to "+cmp.Or(past.Completed, "now")))
		}
	}
	d.describe(Cluster{ID: d.intern(spec.ClusterID), Version: d.intern(version)})
	if len(object.Rollouts) > 0 {
		d.emitState(m, &auditsiftv1.LogLine{Object: object}, strings.Join(details, "; "))
	}
}

func readInfrastructure(d *Decoder, m *manifest) {
	var status struct {
		Name           string `json:"infrastructureName"`
		Platform       string `json:"platform"`
		PlatformStatus struct {
			Type string `json:"type"`
		} `json:"platformStatus"`
	}
	parse(m.Status, &status) // What is missing stays unknown.
	d.describe(Cluster{Name: d.intern(status.Name), Platform: d.intern(strings.ToLower(cmp.Or(status.PlatformStatus.Type, status.Platform)))})
}

func (d *Decoder) describe(cluster Cluster) {
	cluster.Distribution = "openshift"
	d.stream.wasOfUse = true
	d.out.Describe(d.origin.Source, cluster)
}

// collectionStamp is the first line of a must-gather's file named timestamp.
var collectionStamp = regexp.MustCompile(`^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+ [+-]\d{4}) \S+ m=\+[\d.]+\r?(?:\n|$)`)

// collection marks the time from which a must-gather's logs may have been cut off.
func (d *Decoder) collection(head []byte) {
	stamp := string(collectionStamp.FindSubmatch(head)[1])
	log := &auditsiftv1.LogLine{Message: "The collection began at " + stamp, Object: &auditsiftv1.Object{Kind: auditsiftv1.KindCollection}}
	d.emit(d.origin, &auditsiftv1.Event{TimeMicros: parseMicros(stamp), Line: 1, Log: log}, nil)
}
