package decode

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/component"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// auditRecord is the part of an audit.k8s.io Event that is decoded. Its strings
// point into the read buffer.
type auditRecord struct {
	APIVersion string `json:"apiVersion"`
	Level      string `json:"level"`
	AuditID    string `json:"auditID"`
	Stage      string `json:"stage"`
	RequestURI string `json:"requestURI"`
	Verb       string `json:"verb"`
	User       struct {
		Username string `json:"username"`
		Extra    struct {
			Pod [1]string `json:"authentication.kubernetes.io/pod-name"`
		} `json:"extra"`
	} `json:"user"`
	ImpersonatedUser struct {
		Username string `json:"username"`
	} `json:"impersonatedUser"`
	SourceIPs [1]string `json:"sourceIPs"`
	UserAgent string    `json:"userAgent"`
	ObjectRef struct {
		Resource        string `json:"resource"`
		Subresource     string `json:"subresource"`
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		APIGroup        string `json:"apiGroup"`
		APIVersion      string `json:"apiVersion"`
		ResourceVersion string `json:"resourceVersion"`
	} `json:"objectRef"`
	ResponseStatus struct {
		Code    int32  `json:"code"`
		Reason  string `json:"reason"`
		Message string `json:"message"`
		Details struct {
			Name string `json:"name"`
		} `json:"details"`
	} `json:"responseStatus"`
	RequestObject  json.RawMessage `json:"requestObject"`
	ResponseObject json.RawMessage `json:"responseObject"`
	Annotations    json.RawMessage `json:"annotations"`
	ReceivedAt     string          `json:"requestReceivedTimestamp"`
	StageAt        string          `json:"stageTimestamp"`
	// Timestamp is all that the oldest logs have.
	Timestamp string `json:"timestamp"`
}

var (
	stages = map[string]auditsiftv1.Stage{
		"ResponseStarted":  auditsiftv1.Stage_STAGE_RESPONSE_STARTED,
		"ResponseComplete": auditsiftv1.Stage_STAGE_RESPONSE_COMPLETE,
		"":                 auditsiftv1.Stage_STAGE_RESPONSE_COMPLETE,
		"Panic":            auditsiftv1.Stage_STAGE_PANIC,
	}
	levels = map[string]auditsiftv1.Level{
		"Metadata":        auditsiftv1.Level_LEVEL_METADATA,
		"Request":         auditsiftv1.Level_LEVEL_REQUEST,
		"RequestResponse": auditsiftv1.Level_LEVEL_REQUEST_RESPONSE,
	}
)

// mentionsAudit spots an audit record, or either end of one, however many times
// it has been quoted. Such text can hold a Secret and is never a log line.
func mentionsAudit(text []byte) bool {
	for _, key := range []string{`"auditID`, `"stageTimestamp`, `"requestObject`, `"responseObject`} {
		if bytes.Contains(text, []byte(key)) {
			return true
		}
	}
	return bytes.Contains(text, auditOpening)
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
	stage, known := stages[record.Stage]
	at := parseMicros(cmp.Or(record.StageAt, record.ReceivedAt, record.Timestamp))
	switch {
	case record.Stage == "RequestReceived":
		d.out.Superseded(xxh3.Hash(object))
	case !known:
		d.skip(Malformed, line)
	case at <= 0:
		d.skip(NoTimestamp, line)
	default:
		request := d.request(&record, stage)
		if received := parseMicros(record.ReceivedAt); received > 0 {
			request.LatencyMicros = at - received
		}
		d.emit(&auditsiftv1.Event{TimeMicros: at, Source: d.source, Line: line, Request: request})
	}
	return true
}

func (r *auditRecord) isAudit() bool {
	return r.Verb != "" && (r.AuditID != "" || strings.HasPrefix(r.APIVersion, "audit.k8s.io/") || r.Stage != "" && r.RequestURI != "")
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
		Counted:              stage != auditsiftv1.Stage_STAGE_RESPONSE_STARTED || status.Code == http.StatusUnauthorized,
		Level:                levels[record.Level],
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
		Annotations:          d.annotations(record.Annotations),
	}
	request.Component, request.ComponentKind = component.Name(request.Username, request.UserAgent)
	request.Component = d.intern(request.Component)
	if request.ApiGroup == "authorization.k8s.io" {
		request.ReviewPath = d.reviewPath(record.RequestObject)
	}
	redact(request)
	if d.keepsBodies(request) {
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
func (d *Decoder) annotations(object []byte) map[string]string {
	const most = 32
	notable := slices.ContainsFunc([]string{`"forbid"`, "k8s.io/deprecated", "failed-open.", "k8s.io/truncated"},
		func(mark string) bool { return bytes.Contains(object, []byte(mark)) })
	var all map[string]string
	if !notable || !parse(object, &all) {
		return nil
	}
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
