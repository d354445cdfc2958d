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
	var found extracted
	if !found.read(object, &d.options) {
		return false
	}
	d.deliver(&found, line)
	return true
}

// extracted is what an audit record gives. Its strings point into the record.
type extracted struct {
	event   auditsiftv1.Event
	request auditsiftv1.Request
	whole   []byte
	cluster string
	// skip is why it gives no event, if it is not merely superseded.
	skip       string
	superseded uint64
}

// read touches nothing but its receiver, so that records can be read side by side.
func (e *extracted) read(object []byte, options *Options) bool {
	var record auditRecord
	if !scanAudit(object, &record) {
		// Only this way does the record have to live on the heap.
		parsed := new(auditRecord)
		if !parse(object, parsed) {
			return false
		}
		record = *parsed
	}
	if !record.isAudit() {
		return false
	}
	stage := auditnames.ParseStage(cmp.Or(record.Stage, "ResponseComplete"))
	received := parseMicros(record.ReceivedAt)
	var at int64
	switch {
	case record.StageAt != "":
		at = parseMicros(record.StageAt)
	case record.ReceivedAt != "":
		at = received
	default:
		at = jsonTime(record.Timestamp).micros
	}
	e.whole, e.cluster, e.skip, e.superseded = nil, record.OpenShift.ClusterID, "", 0
	switch {
	case stage == auditsiftv1.Stage_STAGE_REQUEST_RECEIVED && !options.Whole:
		e.superseded = xxh3.Hash(object) | 1
	case stage == auditsiftv1.Stage_STAGE_UNSPECIFIED:
		e.skip = Malformed
	case at <= 0:
		e.skip = NoTimestamp
	default:
		if fill(&e.request, &record, stage, options); received > 0 {
			e.request.LatencyMicros = at - received
		}
		if options.Whole {
			e.whole = withoutCredentials(object, &record, &e.request)
		}
		e.event = auditsiftv1.Event{TimeMicros: at, Request: &e.request}
	}
	return true
}

func (d *Decoder) deliver(e *extracted, line int64) {
	d.finishEntry()
	outer := d.origin.Cluster
	d.enter(openShiftCluster(e.cluster))
	switch {
	case e.superseded != 0:
		d.barren = 0
		d.out.Superseded(d.origin, e.superseded)
	case e.skip != "":
		d.skip(e.skip, line)
	default:
		e.event.Source, e.event.Line = d.source, line
		d.emit(d.origin, &e.event, e.whole)
	}
	d.origin.Cluster = outer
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
	if stamp == "" {
		return 0
	}
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return 0
	}
	return max(0, at.UnixMicro())
}

func fill(request *auditsiftv1.Request, record *auditRecord, stage auditsiftv1.Stage, options *Options) {
	object, status := &record.ObjectRef, &record.ResponseStatus
	*request = auditsiftv1.Request{
		AuditId:              borrow(record.AuditID, maxNameBytes),
		Stage:                stage,
		Counted:              counts(stage, status.Code),
		Level:                auditnames.ParseLevel(cmp.Or(record.KubeLevel, record.OpenShiftLevel, record.Level)),
		Username:             name(record.User.Username),
		ImpersonatedUsername: name(record.ImpersonatedUser.Username),
		UserAgent:            name(record.UserAgent),
		SourceIp:             name(record.SourceIPs[0]),
		Pod:                  name(record.User.Extra.Pod[0]),
		Verb:                 name(record.Verb),
		Uri:                  borrow(record.RequestURI, maxPathBytes),
		ApiGroup:             name(object.APIGroup),
		ApiVersion:           name(object.APIVersion),
		Resource:             name(object.Resource),
		Subresource:          name(object.Subresource),
		Namespace:            name(object.Namespace),
		Name:                 name(object.Name),
		ResourceVersion:      borrow(object.ResourceVersion, maxNameBytes),
		Code:                 status.Code,
		Reason:               name(status.Reason),
		Message:              borrow(status.Message, maxMessageBytes),
		StatusName:           name(status.Details.Name),
	}
	request.Annotations = annotations(record.Annotations, request)
	request.Component, request.ComponentKind = component.Name(request.Username, request.UserAgent)
	if request.ApiGroup == "authorization.k8s.io" {
		request.ReviewPath = reviewPath(record.RequestObject)
	}
	redact(request)
	if len(record.RequestObject)+len(record.ResponseObject) > 0 && !options.Whole && options.keepsBodies(request) {
		request.RequestBody = body(record.RequestObject)
		if needsResponse(request) {
			request.ResponseBody = body(record.ResponseObject)
		}
	}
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

// annotations leaves out the usual ones, which only say that all was well.
func annotations(object []byte, request *auditsiftv1.Request) map[string]string {
	const most = 32
	if !slices.ContainsFunc([]string{`forbid"`, "/deprecated", "failed-open.", "/truncated"}, func(mark string) bool { return bytes.Contains(object, []byte(mark)) }) {
		return nil
	}
	var all map[string]string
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
