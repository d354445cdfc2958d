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

func counts(stage auditsiftv1.Stage, code int32) bool {
	if stage == auditsiftv1.Stage_STAGE_RESPONSE_STARTED {
		return code == http.StatusUnauthorized
	}
	return stage != auditsiftv1.Stage_STAGE_REQUEST_RECEIVED
}

// fill makes of a record what detectors are given, with no credentials.
func fill(request *auditsiftv1.Request, record *auditRecord, stage auditsiftv1.Stage, options *Options) {
	object, status := &record.ObjectRef, &record.ResponseStatus
	*request = auditsiftv1.Request{
		AuditId:              record.AuditID,
		Stage:                stage,
		Counted:              counts(stage, status.Code),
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
	if !record.isTame {
		tame(request)
	}
	if !record.allWasWell && areNotable(record.Annotations) {
		request.Annotations = annotations(record.Annotations, request)
	}
	if request.Component, request.ComponentKind = record.account, auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT; record.account == "" {
		request.Component, request.ComponentKind = audit.ComponentOf(request.Username, request.UserAgent)
	}
	if request.ApiGroup == "authorization.k8s.io" {
		request.ReviewPath = reviewPath(record.RequestObject)
	}
	redact(request)
	if len(record.RequestObject)+len(record.ResponseObject) > 0 && options.keepsBodies(request) {
		request.RequestBody = body(record.RequestObject)
		if needsResponse(request) {
			request.ResponseBody = body(record.ResponseObject)
		}
	}
}

// tame makes each text valid, and cuts it to its limit.
func tame(r *auditsiftv1.Request) {
	for _, text := range [...]*string{
		&r.AuditId, &r.Username, &r.ImpersonatedUsername, &r.UserAgent, &r.SourceIp, &r.Pod, &r.Verb, &r.ApiGroup, &r.ApiVersion,
		&r.Resource, &r.Subresource, &r.Namespace, &r.Name, &r.ResourceVersion, &r.Reason, &r.StatusName,
	} {
		*text = name(*text)
	}
	r.Uri, r.Message = borrow(r.Uri, maxPathBytes), borrow(r.Message, maxMessageBytes)
}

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
	if !parse(requestObject, &review) {
		return ""
	}
	return name(review.Spec.NonResourceAttributes.Path)
}

// areNotable is false for the usual annotations, which only say that all was well.
func areNotable(annotations []byte) bool {
	has := func(mark string) bool { return bytes.Contains(annotations, []byte(mark)) }
	return has(`forbid"`) || has("/deprecated") || has("failed-open.") || has("/truncated") || has(auditsiftv1.QueryAnnotation)
}

func annotations(object []byte, request *auditsiftv1.Request) map[string]string {
	const most = 32
	all := map[string]string{}
	if !parse(object, &all) {
		return nil
	}
	maps.DeleteFunc(all, func(key, _ string) bool { return !keepsAnnotation(request, key) })
	kept := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(all))[:min(most, len(all))] {
		kept[name(key)] = name(all[key])
	}
	return kept
}

func needsResponse(r *auditsiftv1.Request) bool {
	return r.Name != "" && (r.Resource == "clusteroperators" || r.Resource == "machines" ||
		r.Resource == "configmaps" && r.Namespace == "kube-system" && r.Name == "bootstrap")
}
