// Package eventcodec is the form that events have while they are sorted. Who asks
// and what is asked repeat throughout a log, so each is mostly a number.
package eventcodec

import (
	"bytes"

	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Encoder is for one goroutine, but can share its Dictionary.
type Encoder struct {
	Dictionary  *Dictionary
	texts, part []byte
}

// Append writes all of an event but its source and line.
func (e *Encoder) Append(out []byte, event *auditsiftv1.Event) []byte {
	r := event.Request
	if out = pack.Bool(pack.Int(out, event.TimeMicros), r != nil); r == nil {
		// This fails only on a buffer of the wrong size, and it makes its own.
		line, _ := event.Log.MarshalVT()
		return pack.Text(out, line)
	}
	caller := pack.Int(e.part[:0], int64(r.ComponentKind))
	for _, text := range [...]string{r.Component, r.Username, r.ImpersonatedUsername, r.UserAgent, r.SourceIp, r.Pod} {
		caller = pack.Text(caller, text)
	}
	texts := e.Dictionary.append(e.texts[:0], caller)
	asked := pack.Int(pack.Int(pack.Int(pack.Bool(caller[:0], r.Counted), int64(r.Stage)), int64(r.Level)), int64(r.Code))
	for _, text := range [...]string{r.Verb, r.Uri, r.ApiGroup, r.ApiVersion, r.Resource, r.Subresource, r.Namespace, r.Name, r.Reason, r.Message, r.StatusName, r.ReviewPath} {
		asked = pack.Text(asked, text)
	}
	texts = pack.Text(pack.Text(e.Dictionary.append(texts, asked), r.AuditId), r.ResourceVersion)
	if len(r.Annotations) > 0 {
		for key, value := range r.Annotations {
			texts = pack.Text(pack.Text(texts, key), value)
		}
	}
	e.texts, e.part = texts, asked
	return pack.Text(pack.Text(pack.Text(pack.Int(out, r.LatencyMicros), texts), r.RequestBody), r.ResponseBody)
}

// Read fills an event from what [Encoder.Append] wrote with this dictionary, and uses
// r if the event has a request. Whatever keeps one of its texts keeps no body with it.
func (d *Dictionary) Read(from *pack.Reader[[]byte], event *auditsiftv1.Event, r *auditsiftv1.Request) error {
	if event.TimeMicros = from.Int(); !from.Bool() {
		event.Request, event.Log = nil, new(auditsiftv1.LogLine)
		return event.Log.UnmarshalVT(from.Text())
	}
	event.Request, event.Log, r.LatencyMicros = r, nil, from.Int()
	texts := pack.Reader[string]{Rest: string(from.Text())}
	caller := pack.Reader[string]{Rest: d.read(&texts)}
	r.ComponentKind = auditsiftv1.ComponentKind(caller.Int())
	r.Component, r.Username, r.ImpersonatedUsername = caller.Text(), caller.Text(), caller.Text()
	r.UserAgent, r.SourceIp, r.Pod = caller.Text(), caller.Text(), caller.Text()
	asked := pack.Reader[string]{Rest: d.read(&texts)}
	r.Counted, r.Stage, r.Level, r.Code = asked.Bool(), auditsiftv1.Stage(asked.Int()), auditsiftv1.Level(asked.Int()), int32(asked.Int())
	r.Verb, r.Uri, r.ApiGroup, r.ApiVersion = asked.Text(), asked.Text(), asked.Text(), asked.Text()
	r.Resource, r.Subresource, r.Namespace, r.Name = asked.Text(), asked.Text(), asked.Text(), asked.Text()
	r.Reason, r.Message, r.StatusName, r.ReviewPath = asked.Text(), asked.Text(), asked.Text(), asked.Text()
	if r.AuditId, r.ResourceVersion, r.Annotations = texts.Text(), texts.Text(), nil; texts.Rest != "" {
		r.Annotations = map[string]string{}
	}
	for texts.Rest != "" {
		key := texts.Text()
		r.Annotations[key] = texts.Text()
	}
	r.RequestBody, r.ResponseBody = body(from.Text()), body(from.Text())
	return nil
}

func body(content []byte) []byte {
	if len(content) == 0 {
		return nil
	}
	return bytes.Clone(content)
}
