package decode

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// isCounted reports whether a record is the one that stands for its request in counts. A request that
// fails authentication is logged only at the stage ResponseStarted.
func isCounted(stage auditsiftv1.Stage, code int32) bool {
	if stage == auditsiftv1.Stage_STAGE_RESPONSE_STARTED {
		return code == http.StatusUnauthorized
	}
	return stage != auditsiftv1.Stage_STAGE_REQUEST_RECEIVED
}

// fillRequest sets request to what detectors are given of an audit record, with no credentials.
func fillRequest(request *auditsiftv1.Request, record *auditRecord, stage auditsiftv1.Stage, options *Options) {
	object, status := &record.ObjectRef, &record.ResponseStatus
	*request = auditsiftv1.Request{
		AuditId:              record.AuditID,
		Stage:                stage,
		Counted:              isCounted(stage, status.Code),
		Level:                audit.ParseLevel(cmp.Or(record.KubeLevel, record.OpenShiftLevel, record.Level)),
		Username:             record.User.Username,
		ImpersonatedUsername: record.ImpersonatedUser.Username,
		UserAgent:            record.UserAgent,
		SourceIp:             record.SourceIPs[0],
		Pod:                  record.User.Extra.Pod[0],
		Verb:                 record.Verb,
		Uri:                  record.RequestURI,
		ApiGroup:             object.APIGroup,
		ApiVersion:           object.APIVersion,
		Resource:             object.Resource,
		Subresource:          object.Subresource,
		Namespace:            object.Namespace,
		Name:                 object.Name,
		ResourceVersion:      object.ResourceVersion,
		Code:                 status.Code,
		Reason:               status.Reason,
		Message:              status.Message,
		StatusName:           status.Details.Name,
	}
	if !record.hasValidTexts {
		makeTextsValid(request)
	}
	if !record.hasRoutineAnnotations && hasNotableAnnotation(record.Annotations) {
		request.Annotations = keptAnnotations(record.Annotations, request)
	}
	if record.accountComponent != "" {
		request.Component = record.accountComponent
		request.ComponentKind = auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT
	} else {
		request.Component, request.ComponentKind = audit.ComponentOf(request.Username, request.UserAgent)
	}
	if request.ApiGroup == "authorization.k8s.io" {
		request.ReviewPath = reviewPath(record.RequestObject)
	}
	redactRequest(request)
	if len(record.RequestObject)+len(record.ResponseObject) > 0 && options.keepsBodies(request) {
		request.RequestBody = keptBody(record.RequestObject)
		if needsResponseBody(request) {
			request.ResponseBody = keptBody(record.ResponseObject)
		}
	}
}

// makeTextsValid makes each text of a request valid UTF-8, and cuts it to its limit.
func makeTextsValid(r *auditsiftv1.Request) {
	for _, text := range [...]*string{
		&r.AuditId, &r.Username, &r.ImpersonatedUsername, &r.UserAgent, &r.SourceIp, &r.Pod, &r.Verb, &r.ApiGroup, &r.ApiVersion,
		&r.Resource, &r.Subresource, &r.Namespace, &r.Name, &r.ResourceVersion, &r.Reason, &r.StatusName,
	} {
		*text = validName(*text)
	}
	r.Uri = validText(r.Uri, maxPathBytes)
	r.Message = validText(r.Message, maxMessageBytes)
}

// reviewPath returns the non-resource URL that an access review asks about, or "".
func reviewPath(requestObject []byte) string {
	if !bytes.Contains(requestObject, []byte("nonResourceAttributes")) {
		return ""
	}
	var review struct {
		Spec struct {
			NonResourceAttributes struct {
				Path string `json:"path"`
			} `json:"nonResourceAttributes"`
		} `json:"spec"`
	}
	if !parseJSON(requestObject, &review) {
		return ""
	}
	return validName(review.Spec.NonResourceAttributes.Path)
}

// hasNotableAnnotation reports whether a record's annotations are worth keeping. The usual annotations
// are not, as they only say that the request was allowed.
func hasNotableAnnotation(annotations []byte) bool {
	has := func(mark string) bool { return bytes.Contains(annotations, []byte(mark)) }
	return has(`forbid"`) || has("/deprecated") || has("failed-open.") || has("/truncated") || has(auditsiftv1.QueryAnnotation)
}

// keptAnnotations parses a record's annotations, and returns the first few that cannot hold a credential.
func keptAnnotations(object []byte, request *auditsiftv1.Request) map[string]string {
	all := map[string]string{}
	if !parseJSON(object, &all) {
		return nil
	}
	maps.DeleteFunc(all, func(key, _ string) bool { return !keepsAnnotation(request, key) })
	kept := map[string]string{}
	for _, key := range capped(slices.Sorted(maps.Keys(all))) {
		kept[validName(key)] = validName(all[key])
	}
	return kept
}

// needsResponseBody reports whether a detector reads the response to a request. Other responses are dropped.
func needsResponseBody(r *auditsiftv1.Request) bool {
	return r.Name != "" && (r.Resource == "clusteroperators" || r.Resource == "machines" ||
		r.Resource == "configmaps" && r.Namespace == "kube-system" && r.Name == "bootstrap")
}
