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

// decodePubSubPush decodes what a push subscription posts, or what `gcloud pubsub subscriptions pull`
// prints. Either holds one log entry in base64.
func decodePubSubPush(d *Decoder, push jsonObject) bool {
	message := push.child("message")
	hasSubscription := message != nil && push.fields["subscription"] != nil
	if !hasSubscription && !message.hasAny("messageId", "message_id") {
		return false
	}
	d.SenderRetries = true
	if message["data"] == nil {
		d.skip(Unrecognized, push.line)
	} else {
		d.decodeEnvelopeBase64(message["data"], push.line)
	}
	return true
}

// gkeAuditEntry is a Cloud Logging entry that holds an audit record of GKE's API server.
type gkeAuditEntry struct {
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

// decodeGKEAuditEntry rewrites a Cloud Logging entry as the audit record that it was made from, and decodes that record.
func decodeGKEAuditEntry(d *Decoder, found jsonObject) bool {
	if found.fields["protoPayload"] == nil {
		return false
	}
	var entry gkeAuditEntry
	if !parseJSON(found.raw, &entry) {
		d.skip(Malformed, found.line)
		return true
	}
	if entry.Payload.Service != "k8s.io" && !strings.HasPrefix(entry.Payload.Method, "io.k8s.") {
		return false
	}
	record := entry.auditRecord()
	if record.Verb == "list" || record.Verb == "watch" {
		// Cloud Logging drops the query from a URI. Detectors must not take that for a request with no query.
		annotations := fields{}
		maps.Copy(annotations, found.child("labels"))
		annotations[auditsiftv1.QueryAnnotation] = encodeJSON(auditsiftv1.QueryUnknown)
		record.Annotations = encodeJSON(annotations)
	}
	d.noteForm(auditsiftv1.Form_FORM_CLOUD_LOGGING)
	d.inEnvelope(gkeCluster(found), found.line, func() {
		if !d.decodeAudit(encodeJSON(record), found.line) {
			d.skip(Malformed, found.line)
		}
	})
	return true
}

func (e *gkeAuditEntry) auditRecord() auditRecord {
	payload := &e.Payload
	record := auditRecord{
		Kind:           "Event",
		APIVersion:     "audit.k8s.io/v1",
		Level:          "Metadata",
		Stage:          "ResponseComplete",
		AuditID:        cmp.Or(e.Operation.ID, e.InsertID),
		Verb:           payload.Method[strings.LastIndex(payload.Method, ".")+1:],
		SourceIPs:      [1]string{payload.Caller.IP},
		UserAgent:      payload.Caller.Agent,
		Annotations:    e.Labels,
		RequestObject:  payload.Request,
		ResponseObject: payload.Response,
		ReceivedAt:     e.Timestamp,
		StageAt:        e.Timestamp,
	}
	record.User.Username = payload.Authentication.Principal
	record.ObjectRef, record.RequestURI = googleResource(payload.ResourceName, record.Verb)
	record.ResponseStatus = googleStatus(payload.Status, payload.Response, record.Verb)
	if payload.Request != nil {
		record.Level = "Request"
	}
	if e.Operation.First && !e.Operation.Last {
		record.Stage = "ResponseStarted"
	}
	return record
}

// gkeCluster returns the cluster that a Cloud Logging entry's resource labels name.
func gkeCluster(entry jsonObject) Cluster {
	labels := entry.child("resource").child("labels")
	cluster := Cluster{Platform: "gcp", Distribution: "gke", Region: labels.text("location")}
	if name := labels.text("cluster_name"); name != "" {
		cluster.Name = name
		cluster.ID = path.Join(labels.text("project_id"), cluster.Region, name)
	}
	return cluster
}

// decodeGKEContainerEntry decodes a Cloud Logging entry that holds a line of a pod's log.
func decodeGKEContainerEntry(d *Decoder, entry jsonObject) (isKnown bool) {
	if entry.fields["logName"] == nil || entry.child("resource").text("type") != "k8s_container" {
		return false
	}
	if text := entry.text("textPayload"); text != "" {
		d.decodeEnvelopeText(gkeCluster(entry), text, entry)
		return true
	}
	// GKE's agent takes the level, and klog's header, out of a line that it can parse.
	payload := jsonObject{fields: entry.child("jsonPayload"), line: entry.line, at: entry.at}
	if payload.fields != nil && payload.firstText(levelKeys...) == "" {
		payload.fields["severity"] = entry.fields["severity"]
	}
	d.inEnvelope(gkeCluster(entry), entry.line, func() { isKnown = decodeStructuredLog(d, payload) })
	return isKnown
}

var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

// googleResource returns the object and the URI for a Cloud Logging resource name of the form
// GROUP/VERSION[/namespaces/NS]/RESOURCE[/NAME[/SUBRESOURCE]]. Any other name is a non-resource URL.
func googleResource(name, verb string) (object objectRef, uri string) {
	steps := strings.Split(name, "/")
	if len(steps) < 3 || !apiVersion.MatchString(steps[1]) || steps[0] == "api" {
		return object, "/" + strings.TrimPrefix(name, "/")
	}
	uri = path.Join("/apis", steps[0], steps[1])
	object.APIGroup, object.APIVersion = steps[0], steps[1]
	if object.APIGroup == "core" {
		object.APIGroup = ""
		uri = "/api/" + object.APIVersion
	}
	steps = steps[2:]
	// status and finalize are subresources of the Namespace itself.
	isInNamespace := len(steps) > 2 && steps[0] == "namespaces" && steps[2] != "status" && steps[2] != "finalize"
	if isInNamespace {
		object.Namespace = steps[1]
		steps = steps[2:]
		if steps[0] != "namespaces" {
			uri += "/namespaces/" + object.Namespace
		}
	}
	steps = append(steps, "", "") // The name and the subresource are optional.
	object.Resource, object.Name, object.Subresource = steps[0], steps[1], steps[2]
	if verb == "create" && object.Subresource == "" {
		return object, uri + "/" + object.Resource
	}
	return object, path.Join(uri, object.Resource, object.Name, object.Subresource)
}

// httpCodes maps the gRPC codes that Cloud Logging gives to the HTTP codes that they were made from.
var httpCodes = map[int32]int32{
	0: http.StatusOK, 1: 499, 3: http.StatusBadRequest, 4: http.StatusGatewayTimeout, 5: http.StatusNotFound,
	6: http.StatusConflict, 7: http.StatusForbidden, 8: http.StatusTooManyRequests, 9: http.StatusBadRequest,
	10: http.StatusConflict, 11: http.StatusBadRequest, 12: http.StatusNotImplemented,
	14: http.StatusServiceUnavailable, 16: http.StatusUnauthorized,
}

// googleStatus returns the API server's own Status if the response was logged, and otherwise
// derives one from the gRPC status.
func googleStatus(grpc responseStatus, response []byte, verb string) responseStatus {
	var own responseStatus
	if grpc.Code != 0 && response != nil && parseJSON(response, &own) && own.Code >= http.StatusMultipleChoices {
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
