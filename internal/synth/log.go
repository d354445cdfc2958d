// Package synth writes made-up audit logs and pod logs, for the demo and for
// tests. The same calls always give the same bytes.
package synth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing/fstest"
	"time"

	"github.com/zeebo/xxh3"
)

// Call is a request and its answer. Fields left out get ordinary values.
type Call struct {
	// User is a username, or "namespace/name" for a service account.
	User, Agent, Pod, SourceIP string
	Verb                       string
	// Resource is "resource[.group][/subresource]". Without one, Path is the URI.
	Resource, Version, Namespace, Name string
	Path, Query                        string
	// Code defaults to success. Reason and Message default to the usual ones for 404 and 409.
	Code            int
	Reason, Message string
	// Request and Response are JSON bodies, and raise the audit level.
	Request, Response string
	Stage, AuditID    string
	ResourceVersion   string
	// Annotations are added to the decision to allow, and can replace it.
	Annotations map[string]string
	// Lasted is how long before its offset the request arrived. The default is 4 ms.
	Lasted time.Duration
}

// Log is lines that are written in time order. The zero Log starts at [Start].
type Log struct {
	// Origin is the time that offsets count from.
	Origin time.Time
	lines  []line
}

// Start is the default origin.
var Start = time.Date(2026, time.May, 12, 14, 0, 0, 0, time.UTC)

type line struct {
	offset time.Duration
	text   string
}

// At is the time at an offset.
func (l *Log) At(offset time.Duration) time.Time { return cmp.Or(l.Origin, Start).Add(offset).UTC() }

// Line adds any text.
func (l *Log) Line(offset time.Duration, text string) *Log {
	l.lines = append(l.lines, line{offset, text})
	return l
}

// Klog adds a line of a pod log, with the container runtime's time before it.
func (l *Log) Klog(offset time.Duration, caller, message string) *Log {
	at := l.At(offset)
	return l.Line(offset, fmt.Sprintf("%s I%s       1 %s] %s", at.Format("2006-01-02T15:04:05.000000000Z"), at.Format("0102 15:04:05.000000"), caller, message))
}

// Repeat adds a call count times.
func (l *Log) Repeat(from, every time.Duration, count int, call Call) *Log {
	for i := range count {
		l.Call(from+time.Duration(i)*every, call)
	}
	return l
}

// Vary is [Log.Repeat] with each call changed by its number, from 0.
func (l *Log) Vary(from, every time.Duration, count int, call Call, change func(int, *Call)) *Log {
	for i := range count {
		changed := call
		change(i, &changed)
		l.Call(from+time.Duration(i)*every, changed)
	}
	return l
}

// String is the log's content.
func (l *Log) String() string {
	var content strings.Builder
	for _, each := range slices.SortedStableFunc(slices.Values(l.lines), func(a, b line) int { return cmp.Compare(a.offset, b.offset) }) {
		content.WriteString(each.text + "\n")
	}
	return content.String()
}

type record struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	Level      string `json:"level"`
	AuditID    string `json:"auditID"`
	Stage      string `json:"stage"`
	RequestURI string `json:"requestURI"`
	Verb       string `json:"verb"`
	User       struct {
		Username string              `json:"username,omitempty"`
		Extra    map[string][]string `json:"extra,omitempty"`
	} `json:"user"`
	SourceIPs      []string  `json:"sourceIPs"`
	UserAgent      string    `json:"userAgent,omitempty"`
	ObjectRef      objectRef `json:"objectRef,omitzero"`
	ResponseStatus struct {
		Message string `json:"message,omitempty"`
		Reason  string `json:"reason,omitempty"`
		Code    int    `json:"code"`
	} `json:"responseStatus"`
	RequestObject  json.RawMessage   `json:"requestObject,omitempty"`
	ResponseObject json.RawMessage   `json:"responseObject,omitempty"`
	ReceivedAt     string            `json:"requestReceivedTimestamp"`
	StageAt        string            `json:"stageTimestamp"`
	Annotations    map[string]string `json:"annotations"`
}

type objectRef struct {
	Resource        string `json:"resource"`
	Namespace       string `json:"namespace,omitempty"`
	Name            string `json:"name,omitempty"`
	APIGroup        string `json:"apiGroup,omitempty"`
	APIVersion      string `json:"apiVersion"`
	Subresource     string `json:"subresource,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// Call adds an audit record. It panics on a body that is not JSON.
func (l *Log) Call(offset time.Duration, call Call) *Log {
	const layout = "2006-01-02T15:04:05.000000Z"
	id := xxh3.HashString128(fmt.Sprint(l.At(offset), call)).Bytes()
	r := record{
		Kind: "Event", APIVersion: "audit.k8s.io/v1", Level: "Metadata", Stage: cmp.Or(call.Stage, "ResponseComplete"),
		AuditID:    cmp.Or(call.AuditID, fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])),
		RequestURI: call.Path, Verb: call.Verb, SourceIPs: []string{cmp.Or(call.SourceIP, "10.128.4.21")}, UserAgent: call.Agent,
		RequestObject: json.RawMessage(call.Request), ResponseObject: json.RawMessage(call.Response),
		ReceivedAt: l.At(offset - cmp.Or(call.Lasted, 4*time.Millisecond)).Format(layout), StageAt: l.At(offset).Format(layout),
		Annotations: map[string]string{"authorization.k8s.io/decision": "allow"},
	}
	maps.Copy(r.Annotations, call.Annotations)
	if call.Response != "" {
		r.Level = "RequestResponse"
	} else if call.Request != "" {
		r.Level = "Request"
	}
	r.setCaller(call)
	r.setObject(call)
	r.setStatus(call)
	text, err := json.Marshal(r)
	if err != nil {
		panic(err)
	}
	return l.Line(offset, string(text))
}

func (r *record) setCaller(call Call) {
	r.User.Username = call.User
	if namespace, account, ok := strings.Cut(call.User, "/"); ok {
		r.User.Username = "system:serviceaccount:" + namespace + ":" + account
		r.UserAgent = cmp.Or(call.Agent, account+"/v0.0.0 (linux/amd64) kubernetes/$Format")
	}
	if call.Pod != "" {
		r.User.Extra = map[string][]string{"authentication.kubernetes.io/pod-name": {call.Pod}}
	}
}

func (r *record) setObject(call Call) {
	if call.Resource != "" {
		object := objectRef{Namespace: call.Namespace, Name: call.Name, APIVersion: cmp.Or(call.Version, "v1"), ResourceVersion: call.ResourceVersion}
		object.Resource, object.Subresource, _ = strings.Cut(call.Resource, "/")
		object.Resource, object.APIGroup, _ = strings.Cut(object.Resource, ".")
		r.ObjectRef, r.RequestURI = object, path.Join("/apis", object.APIGroup, object.APIVersion)
		if object.APIGroup == "" {
			r.RequestURI = "/api/v1"
		}
		if call.Namespace != "" {
			r.RequestURI += "/namespaces/" + call.Namespace
		}
		if r.RequestURI += "/" + object.Resource; call.Verb != "create" || object.Subresource != "" {
			r.RequestURI = path.Join(r.RequestURI, call.Name, object.Subresource)
		}
	}
	if call.Query != "" {
		r.RequestURI += "?" + call.Query
	}
}

func (r *record) setStatus(call Call) {
	status := &r.ResponseStatus
	switch status.Code = cmp.Or(call.Code, http.StatusOK); {
	case call.Code == 0 && call.Verb == "create":
		status.Code = http.StatusCreated
	case call.Code == http.StatusNotFound:
		status.Reason, status.Message = "NotFound", fmt.Sprintf("%s %q not found", r.ObjectRef.Resource, call.Name)
	case call.Code == http.StatusConflict && call.Verb == "create":
		status.Reason, status.Message = "AlreadyExists", fmt.Sprintf("%s %q already exists", r.ObjectRef.Resource, call.Name)
	}
	status.Reason, status.Message = cmp.Or(call.Reason, status.Reason), cmp.Or(call.Message, status.Message)
}

// Review is a SubjectAccessReview for a non-resource path.
func Review(user, reviewed string) Call {
	return Call{
		User: user, Verb: "create", Resource: "subjectaccessreviews.authorization.k8s.io",
		Request: fmt.Sprintf(`{"kind":"SubjectAccessReview","spec":{"user":"system:anonymous","nonResourceAttributes":{"verb":"get","path":%q}}}`, reviewed),
	}
}

// Members is how the etcd operator logs the member list.
func Members(names ...string) string {
	var list strings.Builder
	for _, name := range names {
		fmt.Fprintf(&list, `ID:%d name:%q peerURLs:"https://%[2]s:2380" `, xxh3.HashString(name), name)
	}
	return "current members [" + list.String() + "]"
}

// FS holds the log as the only file.
func (l *Log) FS(name string) fstest.MapFS { return fstest.MapFS{name: {Data: []byte(l.String())}} }
