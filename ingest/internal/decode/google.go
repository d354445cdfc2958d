package decode

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// pubSubPush decodes what a push subscription posts, or `gcloud pubsub
// subscriptions pull` prints: one log entry in base64.
func pubSubPush(d *Decoder, push object) bool {
	message := push.child("message")
	if message["messageId"] == nil && message["message_id"] == nil && (message == nil || push.fields["subscription"] == nil) {
		return false
	}
	if d.Redelivers = true; message["data"] == nil {
		d.skip(Unrecognized, push.line)
	} else {
		d.unpack(message["data"], push.line)
	}
	return true
}

// logEntry is a Cloud Logging entry that holds an audit log of GKE's API server.
type logEntry struct {
	InsertID  string          `json:"insertId"`
	Timestamp string          `json:"timestamp"`
	Labels    json.RawMessage `json:"labels"`
	Operation struct {
		ID    string `json:"id"`
		First bool   `json:"first"`
		Last  bool   `json:"last"`
	} `json:"operation"`
	Payload struct {
		Service        string `json:"serviceName"`
		Method         string `json:"methodName"`
		ResourceName   string `json:"resourceName"`
		Authentication struct {
			Principal string `json:"principalEmail"`
		} `json:"authenticationInfo"`
		Caller struct {
			IP    string `json:"callerIp"`
			Agent string `json:"callerSuppliedUserAgent"`
		} `json:"requestMetadata"`
		Status   responseStatus  `json:"status"`
		Request  json.RawMessage `json:"request"`
		Response json.RawMessage `json:"response"`
	} `json:"protoPayload"`
}

// cloudLoggingEntry rewrites the entry as the audit record that it was made from.
func cloudLoggingEntry(d *Decoder, found object) bool {
	if found.fields["protoPayload"] == nil {
		return false
	}
	var entry logEntry
	payload := &entry.Payload
	if !parse(found.raw, &entry) {
		d.skip(Malformed, found.line)
		return true
	}
	if payload.Service != "k8s.io" && !strings.HasPrefix(payload.Method, "io.k8s.") {
		return false
	}
	record := auditRecord{
		Kind: "Event", APIVersion: "audit.k8s.io/v1", Level: "Metadata", Stage: "ResponseComplete",
		AuditID: cmp.Or(entry.Operation.ID, entry.InsertID), Verb: payload.Method[strings.LastIndex(payload.Method, ".")+1:],
		SourceIPs: [1]string{payload.Caller.IP}, UserAgent: payload.Caller.Agent, Annotations: entry.Labels,
		RequestObject: payload.Request, ResponseObject: payload.Response, ReceivedAt: entry.Timestamp, StageAt: entry.Timestamp,
	}
	record.User.Username = payload.Authentication.Principal
	record.ObjectRef, record.RequestURI = googleResource(payload.ResourceName, record.Verb)
	record.ResponseStatus = googleStatus(payload.Status, payload.Response, record.Verb)
	if payload.Request != nil {
		record.Level = "Request"
	}
	if entry.Operation.First && !entry.Operation.Last {
		record.Stage = "ResponseStarted"
	}
	if record.Verb == "list" || record.Verb == "watch" {
		annotations := fields{}
		maps.Copy(annotations, found.child("labels"))
		annotations[auditsiftv1.QueryAnnotation] = encode(auditsiftv1.QueryUnknown)
		record.Annotations = encode(annotations)
	}
	d.noteForm(auditsiftv1.Form_FORM_CLOUD_LOGGING)
	d.within(gkeCluster(found), found.line, func() {
		if !d.audit(encode(record), found.line) {
			d.skip(Malformed, found.line)
		}
	})
	return true
}

func gkeCluster(entry object) Cluster {
	where := entry.child("resource").child("labels")
	cluster := Cluster{Platform: "gcp", Distribution: "gke", Region: where.text("location")}
	if name := where.text("cluster_name"); name != "" {
		cluster.Name, cluster.ID = name, path.Join(where.text("project_id"), cluster.Region, name)
	}
	return cluster
}

// containerEntry decodes a Cloud Logging entry that holds a line of a pod's log.
func containerEntry(d *Decoder, entry object) (isKnown bool) {
	if entry.fields["logName"] == nil || entry.child("resource").text("type") != "k8s_container" {
		return false
	}
	if text := entry.text("textPayload"); text != "" {
		d.unwrap(gkeCluster(entry), text, entry)
		return true
	}
	// GKE's agent takes the level, and klog's header, out of a line that it can parse.
	payload := object{fields: entry.child("jsonPayload"), line: entry.line, at: entry.at}
	if payload.fields != nil && payload.firstText(levelKeys...) == "" {
		payload.fields["severity"] = entry.fields["severity"]
	}
	d.within(gkeCluster(entry), entry.line, func() { isKnown = structuredLog(d, payload) })
	return isKnown
}

var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

// googleResource reads GROUP/VERSION[/namespaces/NS]/RESOURCE[/NAME[/SUBRESOURCE]].
// Anything else is a non-resource URL.
func googleResource(name, verb string) (object objectRef, uri string) {
	steps := strings.Split(name, "/")
	if len(steps) < 3 || !apiVersion.MatchString(steps[1]) || steps[0] == "api" {
		return object, "/" + strings.TrimPrefix(name, "/")
	}
	uri = path.Join("/apis", steps[0], steps[1])
	if object.APIGroup, object.APIVersion = steps[0], steps[1]; steps[0] == "core" {
		object.APIGroup, uri = "", "/api/"+steps[1]
	}
	if steps = steps[2:]; len(steps) > 2 && steps[0] == "namespaces" && steps[2] != "status" && steps[2] != "finalize" {
		if object.Namespace, steps = steps[1], steps[2:]; steps[0] != "namespaces" {
			uri += "/namespaces/" + object.Namespace
		}
	}
	steps = append(steps, "", "")
	if object.Resource, object.Name, object.Subresource = steps[0], steps[1], steps[2]; verb == "create" && object.Subresource == "" {
		return object, uri + "/" + object.Resource
	}
	return object, path.Join(uri, object.Resource, object.Name, object.Subresource)
}

// httpCodes maps the gRPC codes that Cloud Logging gives back to HTTP's.
var httpCodes = map[int32]int32{
	0: http.StatusOK, 1: 499, 3: http.StatusBadRequest, 4: http.StatusGatewayTimeout, 5: http.StatusNotFound,
	6: http.StatusConflict, 7: http.StatusForbidden, 8: http.StatusTooManyRequests, 9: http.StatusBadRequest,
	10: http.StatusConflict, 11: http.StatusBadRequest, 12: http.StatusNotImplemented,
	14: http.StatusServiceUnavailable, 16: http.StatusUnauthorized,
}

// googleStatus prefers the API server's own Status, where the response was logged.
func googleStatus(grpc responseStatus, response []byte, verb string) responseStatus {
	var own responseStatus
	if grpc.Code != 0 && response != nil && parse(response, &own) && own.Code >= http.StatusMultipleChoices {
		own.Message = cmp.Or(own.Message, grpc.Message)
		return own
	}
	status := responseStatus{Code: cmp.Or(httpCodes[grpc.Code], http.StatusInternalServerError), Message: grpc.Message}
	switch {
	case status.Code == http.StatusOK && verb == "create":
		return responseStatus{Code: http.StatusCreated}
	case status.Code == http.StatusOK:
		return responseStatus{Code: http.StatusOK}
	case status.Code == http.StatusConflict && verb == "create" && !strings.Contains(grpc.Message, "cannot be fulfilled"):
		status.Reason = "AlreadyExists"
	case status.Code == http.StatusConflict, status.Code == http.StatusNotFound, status.Code == http.StatusForbidden:
		status.Reason = strings.ReplaceAll(http.StatusText(int(status.Code)), " ", "")
	}
	return status
}
