package decode

import (
	"bytes"
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// NotYetDated is the time of an event that holds an object's state. A manifest does not say when it was
// collected, so the caller must work that out from the rest of the input.
const NotYetDated = -1

// manifest holds what every Kubernetes object has. The reader in manifestKinds parses the rest.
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

	// raw is the whole object in JSON.
	raw  []byte
	line int64
}

// decodeManifestObject decodes a Kubernetes object in JSON. An object in a pod's log or in an envelope is not
// taken for a manifest.
func decodeManifestObject(d *Decoder, found jsonObject) bool {
	if d.producer.pod != "" || d.depth > 0 {
		return false
	}
	if found.child("metadata").text("name") == "" && found.text("apiVersion") != openShiftConfig {
		return false
	}
	if !found.hasAny("kind", "spec", "involvedObject", "regarding", "data") {
		return false
	}
	d.readManifest(found.raw, found.line)
	return true
}

// readManifest passes one Kubernetes object in JSON to the reader of its kind.
func (d *Decoder) readManifest(raw []byte, line int64) {
	d.stream.hasManifests = true
	m := &manifest{raw: raw, line: line}
	if !parseJSON(raw, m) {
		d.skip(Malformed, line)
		return
	}
	if m.Kind == "" {
		m.Kind = kindFromKeys(func(key string) bool { return bytes.Contains(raw, []byte(`"`+key+`":`)) })
	}
	read := readerOfKind(m.Kind)
	switch {
	case m.Kind == "Secret", m.Kind == "":
	case read != nil && isKnownAPIVersion(m.APIVersion):
		read(d, m)
	case m.Metadata.Deleted != "":
		d.emitObjectState(m, &auditsiftv1.LogLine{Object: m.object()}, "")
	}
}

// object returns a new Object with what the manifest's metadata says.
func (m *manifest) object() *auditsiftv1.Object {
	object := &auditsiftv1.Object{
		Kind: validName(m.Kind), Namespace: validName(m.Metadata.Namespace), Name: validName(m.Metadata.Name),
		CreatedMicros: parseMicros(m.Metadata.Created), DeletionMicros: parseMicros(m.Metadata.Deleted),
	}
	if group, _, hasGroup := strings.Cut(m.APIVersion, "/"); hasGroup {
		object.ApiGroup = validName(group)
	}
	object.ChangedMicros = max(object.CreatedMicros, object.DeletionMicros-m.Metadata.GraceSeconds*1e6)
	if object.DeletionMicros != 0 {
		for _, finalizer := range capped(m.Metadata.Finalizers) {
			object.Finalizers = append(object.Finalizers, validName(finalizer))
		}
	}
	return object
}

// emitObjectState emits the state in log.Object, with a message that ends in details. The message must mention
// everything about the object that can change, because two events with the same message are taken for copies.
func (d *Decoder) emitObjectState(m *manifest, log *auditsiftv1.LogLine, details string) {
	object := log.Object
	if object.Name == "" {
		return
	}
	log.Message = object.Kind + " " + strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
	if object.DeletionMicros != 0 {
		log.Message += " is being deleted since " + validName(m.Metadata.Deleted)
	}
	if len(object.Finalizers) > 0 {
		log.Message += ", with the finalizers " + strings.Join(object.Finalizers, ", ")
	}
	if details != "" {
		log.Message += ": " + details
	}
	log.Message = validText(log.Message, maxMessageBytes)
	d.emit(d.origin, &auditsiftv1.Event{TimeMicros: NotYetDated, Line: m.line, Log: log}, nil)
}

// redactManifestText returns free text from a manifest without credentials, as a log message would be.
func redactManifestText(text string) string {
	if mentionsAudit([]byte(text)) {
		return redacted
	}
	return redactLog(validText(text, maxPathBytes))
}

// readConditions emits an object with its status.conditions. The message names the conditions that are true.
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
	parseJSON(m.Status, &status) // An object with no status has no conditions.
	object := m.object()
	var details []string
	for _, c := range capped(status.Conditions) {
		condition := &auditsiftv1.Condition{
			Type: validName(c.Type), Status: validName(c.Status), Reason: validName(c.Reason), Message: redactManifestText(c.Message),
		}
		object.Conditions = append(object.Conditions, condition)
		object.ChangedMicros = max(object.ChangedMicros, parseMicros(c.Changed))
		if c.Status == "True" {
			details = append(details, condition.Type+" ("+condition.Message+")")
		}
	}
	d.emitObjectState(m, &auditsiftv1.LogLine{Object: object}, strings.Join(details, "; "))
}

// readNamespace emits a Namespace only while it is being deleted. Its conditions then say what is left in it.
func readNamespace(d *Decoder, m *manifest) {
	if parseMicros(m.Metadata.Deleted) != 0 {
		readConditions(d, m)
	}
}
