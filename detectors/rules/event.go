package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"time"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/config/yamlfile"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// event is one of an example's events: part of an audit record, and how to repeat it. It has
// every field of a real record, so that a real one can be pasted in and a misspelt field is an error.
type event struct {
	// Repeat is how many times the event occurs. The default is once.
	Repeat int `yaml:"repeat" json:"-"`
	// Every is the time between repeats. The default is a second.
	Every time.Duration `yaml:"every" json:"-"`
	// After delays the first repeat from the event's timestamp, or from exampleStart if it has none.
	After time.Duration `yaml:"after" json:"-"`
	// Latency is how long the request took. If it is set, it overrides the gap between the two timestamps.
	Latency time.Duration `yaml:"latency" json:"-"`

	Kind             string   `yaml:"kind" json:"kind,omitempty"`
	APIVersion       string   `yaml:"apiVersion" json:"apiVersion,omitempty"`
	Level            string   `yaml:"level" json:"level"`
	AuditID          string   `yaml:"auditID" json:"auditID"`
	Stage            string   `yaml:"stage" json:"stage"`
	RequestURI       string   `yaml:"requestURI" json:"requestURI"`
	Verb             string   `yaml:"verb" json:"verb"`
	User             user     `yaml:"user" json:"user"`
	ImpersonatedUser user     `yaml:"impersonatedUser" json:"impersonatedUser,omitzero"`
	SourceIPs        []string `yaml:"sourceIPs" json:"sourceIPs,omitempty"`
	UserAgent        string   `yaml:"userAgent" json:"userAgent,omitempty"`
	ObjectRef        object   `yaml:"objectRef" json:"objectRef,omitzero"`
	ResponseStatus   status   `yaml:"responseStatus" json:"responseStatus"`
	// A body can be any JSON value.
	RequestObject  any               `yaml:"requestObject" json:"requestObject,omitempty"`
	ResponseObject any               `yaml:"responseObject" json:"responseObject,omitempty"`
	ReceivedAt     string            `yaml:"requestReceivedTimestamp" json:"requestReceivedTimestamp"`
	StageAt        string            `yaml:"stageTimestamp" json:"stageTimestamp"`
	Annotations    map[string]string `yaml:"annotations" json:"annotations,omitempty"`
}

type user struct {
	Username string              `yaml:"username" json:"username"`
	UID      string              `yaml:"uid" json:"-"`
	Groups   []string            `yaml:"groups" json:"-"`
	Extra    map[string][]string `yaml:"extra" json:"extra,omitempty"`
}

type object struct {
	APIGroup        string `yaml:"apiGroup" json:"apiGroup,omitempty"`
	APIVersion      string `yaml:"apiVersion" json:"apiVersion,omitempty"`
	Resource        string `yaml:"resource" json:"resource,omitempty"`
	Subresource     string `yaml:"subresource" json:"subresource,omitempty"`
	Namespace       string `yaml:"namespace" json:"namespace,omitempty"`
	Name            string `yaml:"name" json:"name,omitempty"`
	UID             string `yaml:"uid" json:"-"`
	ResourceVersion string `yaml:"resourceVersion" json:"resourceVersion,omitempty"`
}

type status struct {
	Code       int            `yaml:"code" json:"code"`
	Reason     string         `yaml:"reason" json:"reason,omitempty"`
	Message    string         `yaml:"message" json:"message,omitempty"`
	Details    map[string]any `yaml:"details" json:"details,omitempty"`
	Kind       string         `yaml:"kind" json:"-"`
	APIVersion string         `yaml:"apiVersion" json:"-"`
	Status     string         `yaml:"status" json:"-"`
	Metadata   map[string]any `yaml:"metadata" json:"-"`
}

const (
	exampleUser  = "system:serviceaccount:example:controller"
	exampleStart = "2026-01-01T00:00:00Z"
	maxRepeat    = 100_000
)

func (e event) check(place yamlfile.Place) error {
	switch {
	case e.Verb == "":
		return place.Errorf("an event needs a verb")
	case e.RequestObject != nil && e.ObjectRef.Resource == "":
		return place.Errorf("an event with a requestObject needs objectRef.resource, or its body is not kept")
	case e.Repeat > maxRepeat:
		return place.At("repeat").Errorf("repeat can be at most %d", maxRepeat)
	case e.Stage != "" && audit.ParseStage(e.Stage) == auditsiftv1.Stage_STAGE_UNSPECIFIED:
		return place.At("stage").Errorf("there is no stage %q; leave it out for ResponseComplete", e.Stage)
	}
	if _, _, err := e.times(); err != nil {
		return place.Errorf("a timestamp must be an RFC 3339 time, such as %s", exampleStart)
	}
	return nil
}

// times returns the two timestamps of the first repeat.
func (e event) times() (received, stage time.Time, err error) {
	stage, err = time.Parse(time.RFC3339, cmp.Or(e.StageAt, e.ReceivedAt, exampleStart))
	if err != nil {
		return received, stage, err
	}
	received = stage.Add(-e.Latency)
	if e.ReceivedAt != "" && e.Latency == 0 {
		received, err = time.Parse(time.RFC3339, e.ReceivedAt)
	}
	return received.Add(e.After), stage.Add(e.After), err
}

// write adds the event's repeats to an audit log, with {{i}} replaced by each repeat's number
// from 1. position is the event's index in its example, which keeps audit IDs unique.
func (e event) write(log *bytes.Buffer, position int) error {
	received, stage, err := e.times()
	if err != nil {
		return err
	}
	e.setDefaults()
	for i := range max(1, e.Repeat) {
		repeat := e
		offset := time.Duration(i) * cmp.Or(e.Every, time.Second)
		repeat.AuditID = cmp.Or(e.AuditID, fmt.Sprintf("example-%d-%d", position, i))
		repeat.ReceivedAt = received.Add(offset).Format(time.RFC3339Nano)
		repeat.StageAt = stage.Add(offset).Format(time.RFC3339Nano)
		line, err := json.Marshal(repeat)
		if err != nil {
			return err
		}
		log.Write(bytes.ReplaceAll(line, []byte("{{i}}"), []byte(strconv.Itoa(i+1))))
		log.WriteByte('\n')
	}
	return nil
}

// setDefaults fills in the fields that a real record always has.
func (e *event) setDefaults() {
	level := "Metadata"
	if e.RequestObject != nil {
		level = "Request"
	}
	e.Level = cmp.Or(e.Level, level)
	e.Stage = cmp.Or(e.Stage, "ResponseComplete")
	e.RequestURI = cmp.Or(e.RequestURI, e.ObjectRef.uri())
	e.User.Username = cmp.Or(e.User.Username, exampleUser)
	e.ResponseStatus.Code = cmp.Or(e.ResponseStatus.Code, http.StatusOK)
}

// uri returns the path at which the API server serves the object.
func (o object) uri() string {
	if o.Resource == "" {
		return "/"
	}
	root := "/api"
	if o.APIGroup != "" {
		root = "/apis/" + o.APIGroup
	}
	var scope string
	if o.Namespace != "" && o.Resource != "namespaces" {
		scope = "namespaces/" + o.Namespace
	}
	return path.Join(root, cmp.Or(o.APIVersion, "v1"), scope, o.Resource, o.Name, o.Subresource)
}
