package decode

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/auditnames"
	"github.com/auditsift/auditsift/internal/component"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// auditMarks spot an audit record, or either end of one, however many times it
// has been quoted. Such text can hold a Secret and is never a log line.
var auditMarks = [][]byte{[]byte(`"auditID`), []byte(`"stageTimestamp`), []byte(`"requestObject`), []byte(`"responseObject`), auditOpening}

func mentionsAudit(text []byte) bool {
	return slices.ContainsFunc(auditMarks, func(mark []byte) bool { return bytes.Contains(text, mark) })
}

func lastAuditMention(text []byte) (last int) {
	for _, mark := range auditMarks {
		last = max(last, bytes.LastIndex(text, mark))
	}
	return last
}

// parse decodes a value that fills content. Strings may point into content.
func parse[T any](content []byte, into *T) bool {
	rest, err := json.Parse(content, into, json.ZeroCopy|json.DontMatchCaseInsensitiveStructFields)
	return err == nil && len(rest) == 0
}

// audit reports false, having done nothing, if object is no audit record.
func (d *Decoder) audit(object []byte, line int64) bool {
	var record auditRecord
	if !parse(object, &record) || !record.isAudit() {
		return false
	}
	d.finishEntry()
	outer := d.origin
	d.enter(openShiftCluster(record.OpenShift.ClusterID))
	stage := auditnames.ParseStage(cmp.Or(record.Stage, "ResponseComplete"))
	at := parseMicros(cmp.Or(record.StageAt, record.ReceivedAt))
	if record.StageAt+record.ReceivedAt == "" {
		at = jsonTime(record.Timestamp).micros
	}
	switch {
	case stage == auditsiftv1.Stage_STAGE_REQUEST_RECEIVED && !d.options.Whole:
		d.barren = 0
		d.out.Superseded(d.origin, xxh3.Hash(object))
	case stage == auditsiftv1.Stage_STAGE_UNSPECIFIED:
		d.skip(Malformed, line)
	case at <= 0:
		d.skip(NoTimestamp, line)
	default:
		request := d.request(&record, stage)
		if received := parseMicros(record.ReceivedAt); received > 0 {
			request.LatencyMicros = at - received
		}
		var whole []byte
		if d.options.Whole {
			whole = withoutCredentials(object, &record, request)
		}
		d.emit(d.origin, &auditsiftv1.Event{TimeMicros: at, Source: d.source, Line: line, Request: request}, whole)
	}
	d.origin = outer
	return true
}

func openShiftCluster(id string) Cluster {
	if id == "" {
		return Cluster{}
	}
	return Cluster{ID: id, Distribution: "openshift"}
}

func counts(stage auditsiftv1.Stage, code int32) bool {
	if stage == auditsiftv1.Stage_STAGE_RESPONSE_STARTED {
		return code == http.StatusUnauthorized
	}
	return stage != auditsiftv1.Stage_STAGE_REQUEST_RECEIVED
}

func parseMicros(stamp string) int64 {
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return 0
	}
	return max(0, at.UnixMicro())
}

func (d *Decoder) request(record *auditRecord, stage auditsiftv1.Stage) *auditsiftv1.Request {
	object, status := &record.ObjectRef, &record.ResponseStatus
	request := &auditsiftv1.Request{
		AuditId:              clean(record.AuditID, maxNameBytes),
		Stage:                stage,
		Counted:              counts(stage, status.Code),
		Level:                auditnames.ParseLevel(cmp.Or(record.KubeLevel, record.OpenShiftLevel, record.Level)),
		Username:             d.intern(record.User.Username),
		ImpersonatedUsername: d.intern(record.ImpersonatedUser.Username),
		UserAgent:            d.intern(record.UserAgent),
		SourceIp:             d.intern(record.SourceIPs[0]),
		Pod:                  d.intern(record.User.Extra.Pod[0]),
		Verb:                 d.intern(record.Verb),
		Uri:                  clean(record.RequestURI, maxPathBytes),
		ApiGroup:             d.intern(object.APIGroup),
		ApiVersion:           d.intern(object.APIVersion),
		Resource:             d.intern(object.Resource),
		Subresource:          d.intern(object.Subresource),
		Namespace:            d.intern(object.Namespace),
		Name:                 d.intern(object.Name),
		ResourceVersion:      clean(object.ResourceVersion, maxNameBytes),
		Code:                 status.Code,
		Reason:               d.intern(status.Reason),
		Message:              clean(status.Message, maxMessageBytes),
		StatusName:           d.intern(status.Details.Name),
	}
	request.Annotations = d.annotations(record.Annotations, request)
	request.Component, request.ComponentKind = component.Name(request.Username, request.UserAgent)
	request.Component = d.intern(request.Component)
	if request.ApiGroup == "authorization.k8s.io" {
		request.ReviewPath = d.reviewPath(record.RequestObject)
	}
	redact(request)
	if d.keepsBodies(request) && !d.options.Whole {
		request.RequestBody = body(record.RequestObject)
		if needsResponse(request) {
			request.ResponseBody = body(record.ResponseObject)
		}
	}
	return request
}

func (d *Decoder) reviewPath(requestObject []byte) string {
	var review struct {
		Spec struct {
			NonResourceAttributes struct {
				Path string `json:"path"`
			} `json:"nonResourceAttributes"`
		} `json:"spec"`
	}
	if len(requestObject) == 0 || !parse(requestObject, &review) {
		return ""
	}
	return d.intern(review.Spec.NonResourceAttributes.Path)
}

// annotations leaves out the usual ones, which only say that all was well.
func (d *Decoder) annotations(object []byte, request *auditsiftv1.Request) map[string]string {
	const most = 32
	notable := slices.ContainsFunc([]string{`"forbid"`, "k8s.io/deprecated", "failed-open.", "k8s.io/truncated"},
		func(mark string) bool { return bytes.Contains(object, []byte(mark)) })
	var all map[string]string
	if !notable || !parse(object, &all) {
		return nil
	}
	maps.DeleteFunc(all, func(key, _ string) bool { return !keepsAnnotation(request, key) })
	kept := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(all))[:min(most, len(all))] {
		kept[d.intern(key)] = d.intern(all[key])
	}
	return kept
}

func needsResponse(r *auditsiftv1.Request) bool {
	return r.Name != "" && (r.Resource == "clusteroperators" || r.Resource == "machines" ||
		r.Resource == "configmaps" && r.Namespace == "kube-system" && r.Name == "bootstrap")
}
