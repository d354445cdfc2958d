package synth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// Call is a request to the API server and its answer. Fields that are left out get ordinary values.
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
	// Lasted is how long the request took. It ends at the offset at which it is added. The default is 4 ms.
	Lasted time.Duration
}

// Call adds an audit record. It panics on a body that is not JSON.
func (l *Log) Call(offset time.Duration, call Call) *Log {
	id := xxh3.HashString128(fmt.Sprint(l.At(offset), call)).Bytes()
	r := auditRecord{
		Kind:           "Event",
		APIVersion:     "audit.k8s.io/v1",
		Level:          "Metadata",
		Stage:          cmp.Or(call.Stage, "ResponseComplete"),
		AuditID:        cmp.Or(call.AuditID, fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])),
		RequestURI:     call.Path,
		Verb:           call.Verb,
		SourceIPs:      []string{cmp.Or(call.SourceIP, "10.128.4.21")},
		UserAgent:      call.Agent,
		RequestObject:  json.RawMessage(call.Request),
		ResponseObject: json.RawMessage(call.Response),
		ReceivedAt:     l.At(offset - cmp.Or(call.Lasted, 4*time.Millisecond)).Format(auditTimeLayout),
		StageAt:        l.At(offset).Format(auditTimeLayout),
		Annotations:    map[string]string{"authorization.k8s.io/decision": "allow"},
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

// Repeat adds a call count times.
func (l *Log) Repeat(from, every time.Duration, count int, call Call) *Log {
	for i := range count {
		l.Call(from+time.Duration(i)*every, call)
	}
	return l
}

// Vary is [Log.Repeat], but passes a copy of each call to change first, with the call's number from 0.
func (l *Log) Vary(from, every time.Duration, count int, call Call, change func(int, *Call)) *Log {
	for i := range count {
		changed := call
		change(i, &changed)
		l.Call(from+time.Duration(i)*every, changed)
	}
	return l
}

// Review returns the call that creates a SubjectAccessReview for a non-resource path.
func Review(user, reviewed string) Call {
	return Call{
		User: user, Verb: "create", Resource: "subjectaccessreviews.authorization.k8s.io",
		Request: fmt.Sprintf(`{"kind":"SubjectAccessReview","spec":{"user":"system:anonymous",`+
			`"nonResourceAttributes":{"verb":"get","path":%q}}}`, reviewed),
	}
}

type auditRecord struct {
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

func (r *auditRecord) setCaller(call Call) {
	r.User.Username = call.User
	if namespace, account, ok := strings.Cut(call.User, "/"); ok {
		r.User.Username = "system:serviceaccount:" + namespace + ":" + account
		r.UserAgent = cmp.Or(call.Agent, account+"/v0.0.0 (linux/amd64) kubernetes/$Format")
	}
	if call.Pod != "" {
		r.User.Extra = map[string][]string{"authentication.kubernetes.io/pod-name": {call.Pod}}
	}
}

func (r *auditRecord) setObject(call Call) {
	if call.Resource != "" {
		qualified, subresource, _ := strings.Cut(call.Resource, "/")
		resource, group, _ := strings.Cut(qualified, ".")
		r.ObjectRef = objectRef{
			Resource: resource, Subresource: subresource, APIGroup: group, APIVersion: cmp.Or(call.Version, "v1"),
			Namespace: call.Namespace, Name: call.Name, ResourceVersion: call.ResourceVersion,
		}
		r.RequestURI = r.ObjectRef.uri(call.Verb)
	}
	if call.Query != "" {
		r.RequestURI += "?" + call.Query
	}
}

func (o objectRef) uri(verb string) string {
	uri := "/api/v1"
	if o.APIGroup != "" {
		uri = path.Join("/apis", o.APIGroup, o.APIVersion)
	}
	if o.Namespace != "" {
		uri += "/namespaces/" + o.Namespace
	}
	uri += "/" + o.Resource
	// A new object is posted to its collection, so its name is not in the URI.
	if verb == "create" && o.Subresource == "" {
		return uri
	}
	return path.Join(uri, o.Name, o.Subresource)
}

func (r *auditRecord) setStatus(call Call) {
	status := &r.ResponseStatus
	status.Code = cmp.Or(call.Code, http.StatusOK)
	switch {
	case call.Code == 0 && call.Verb == "create":
		status.Code = http.StatusCreated
	case call.Code == http.StatusNotFound:
		status.Reason = "NotFound"
		status.Message = fmt.Sprintf("%s %q not found", r.ObjectRef.Resource, call.Name)
	case call.Code == http.StatusConflict && call.Verb == "create":
		status.Reason = "AlreadyExists"
		status.Message = fmt.Sprintf("%s %q already exists", r.ObjectRef.Resource, call.Name)
	}
	status.Reason = cmp.Or(call.Reason, status.Reason)
	status.Message = cmp.Or(call.Message, status.Message)
}

// CloudLogging adds a successful call on a resource of the core group as GKE logs it, which is without its query string.
func (l *Log) CloudLogging(offset time.Duration, call Call) *Log {
	var caller auditRecord
	caller.setCaller(call)
	return l.Line(offset, fmt.Sprintf(`{"insertId":"%d","timestamp":%q,"operation":{"id":"%[1]d","first":true,"last":%[3]t},`+
		`"resource":{"type":"k8s_cluster","labels":{"cluster_name":"shop","location":"europe-west1","project_id":"example"}},`+
		`"protoPayload":{"serviceName":"k8s.io","methodName":"io.k8s.core.v1.%s.%s","resourceName":"core/v1/%[4]s","status":{"code":0},`+
		`"authenticationInfo":{"principalEmail":%[6]q},"requestMetadata":{"callerIp":"10.128.4.21","callerSuppliedUserAgent":%q}}}`,
		len(l.lines), l.At(offset).Format(auditTimeLayout), call.Stage != "ResponseStarted",
		call.Resource, call.Verb, caller.User.Username, caller.UserAgent))
}
