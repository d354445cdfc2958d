// Package eventcodec encodes events compactly for the time that they are being sorted. Nothing in
// this encoding is stored for longer, so it can change freely.
//
// The caller of a request, and the call that it makes, repeat throughout a log, so a [Dictionary]
// replaces each of the two with a number. Start with [Encoder.Append]; [Dictionary.Read] is its inverse.
package eventcodec

import (
	"bytes"

	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Encoder encodes events. An Encoder is for one goroutine, but several can share a Dictionary.
type Encoder struct {
	Dictionary *Dictionary
	// texts and entry are buffers that are reused from one event to the next.
	texts, entry []byte
}

// Append appends all of an event except its source and line.
func (e *Encoder) Append(out []byte, event *auditsiftv1.Event) []byte {
	r := event.Request
	out = pack.Int(out, event.TimeMicros)
	out = pack.Bool(out, r != nil)
	if r == nil {
		// MarshalVT fails only on a buffer of the wrong size, and it makes its own buffer.
		line, _ := event.Log.MarshalVT()
		return pack.Text(out, line)
	}
	out = pack.Int(out, r.LatencyMicros)
	out = pack.Text(out, e.encodeTexts(r))
	out = pack.Text(out, r.RequestBody)
	return pack.Text(out, r.ResponseBody)
}

// encodeTexts encodes all of a request except its latency and bodies. The result is valid until the next call.
func (e *Encoder) encodeTexts(r *auditsiftv1.Request) []byte {
	caller := appendCaller(e.entry[:0], r)
	texts := e.Dictionary.appendText(e.texts[:0], caller)
	call := appendCall(caller[:0], r)
	texts = e.Dictionary.appendText(texts, call)
	texts = pack.Text(texts, r.AuditId)
	texts = pack.Text(texts, r.ResourceVersion)
	// The check saves starting a map iterator for the many requests that have no annotations.
	if len(r.Annotations) > 0 {
		for key, value := range r.Annotations {
			texts = pack.Text(texts, key)
			texts = pack.Text(texts, value)
		}
	}
	e.texts, e.entry = texts, call
	return texts
}

// appendCaller appends the fields that say who made a request. readCaller reads them in the same order.
func appendCaller(out []byte, r *auditsiftv1.Request) []byte {
	out = pack.Int(out, int64(r.ComponentKind))
	for _, text := range [...]string{r.Component, r.Username, r.ImpersonatedUsername, r.UserAgent, r.SourceIp, r.Pod} {
		out = pack.Text(out, text)
	}
	return out
}

// appendCall appends the fields that say what was asked and how it ended. readCall reads them in the same order.
func appendCall(out []byte, r *auditsiftv1.Request) []byte {
	out = pack.Bool(out, r.Counted)
	out = pack.Int(out, int64(r.Stage))
	out = pack.Int(out, int64(r.Level))
	out = pack.Int(out, int64(r.Code))
	for _, text := range [...]string{
		r.Verb, r.Uri, r.ApiGroup, r.ApiVersion, r.Resource, r.Subresource, r.Namespace, r.Name,
		r.Reason, r.Message, r.StatusName, r.ReviewPath,
	} {
		out = pack.Text(out, text)
	}
	return out
}

// Read fills an event from what [Encoder.Append] wrote with this dictionary. If the event has a request,
// Read overwrites r and makes it the event's Request. The request's strings share no memory with its
// bodies, so code that keeps a string does not keep a body alive.
func (d *Dictionary) Read(from *pack.Reader[[]byte], event *auditsiftv1.Event, r *auditsiftv1.Request) error {
	event.TimeMicros = from.Int()
	isRequest := from.Bool()
	if !isRequest {
		event.Request = nil
		event.Log = new(auditsiftv1.LogLine)
		return event.Log.UnmarshalVT(from.Text())
	}
	event.Request = r
	event.Log = nil
	r.LatencyMicros = from.Int()
	texts := pack.Reader[string]{Rest: string(from.Text())}
	readCaller(d.readText(&texts), r)
	readCall(d.readText(&texts), r)
	r.AuditId = texts.Text()
	r.ResourceVersion = texts.Text()
	r.Annotations = nil
	if texts.Rest != "" {
		r.Annotations = map[string]string{}
	}
	for texts.Rest != "" {
		key := texts.Text()
		r.Annotations[key] = texts.Text()
	}
	r.RequestBody = cloneBody(from.Text())
	r.ResponseBody = cloneBody(from.Text())
	return nil
}

func readCaller(encoded string, r *auditsiftv1.Request) {
	from := pack.Reader[string]{Rest: encoded}
	r.ComponentKind = auditsiftv1.ComponentKind(from.Int())
	r.Component = from.Text()
	r.Username = from.Text()
	r.ImpersonatedUsername = from.Text()
	r.UserAgent = from.Text()
	r.SourceIp = from.Text()
	r.Pod = from.Text()
}

func readCall(encoded string, r *auditsiftv1.Request) {
	from := pack.Reader[string]{Rest: encoded}
	r.Counted = from.Bool()
	r.Stage = auditsiftv1.Stage(from.Int())
	r.Level = auditsiftv1.Level(from.Int())
	r.Code = int32(from.Int())
	r.Verb = from.Text()
	r.Uri = from.Text()
	r.ApiGroup = from.Text()
	r.ApiVersion = from.Text()
	r.Resource = from.Text()
	r.Subresource = from.Text()
	r.Namespace = from.Text()
	r.Name = from.Text()
	r.Reason = from.Text()
	r.Message = from.Text()
	r.StatusName = from.Text()
	r.ReviewPath = from.Text()
}

// cloneBody copies a body out of the sorter's memory. It returns nil for an empty body.
func cloneBody(content []byte) []byte {
	if len(content) == 0 {
		return nil
	}
	return bytes.Clone(content)
}
