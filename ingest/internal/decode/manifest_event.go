package decode

import (
	"cmp"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// readEvent emits a Kubernetes Event, of the core API or of events.k8s.io, at the time when it last occurred.
func readEvent(d *Decoder, m *manifest) {
	type reference struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	}
	var event struct {
		InvolvedObject reference `json:"involvedObject"`
		Regarding      reference `json:"regarding"`
		Message        string    `json:"message"`
		Note           string    `json:"note"`
		Count          int64     `json:"count"`
		First          string    `json:"firstTimestamp"`
		Last           string    `json:"lastTimestamp"`
		At             string    `json:"eventTime"`
		Series         struct {
			Count int64  `json:"count"`
			Last  string `json:"lastObservedTime"`
		} `json:"series"`
	}
	if !parseJSON(m.raw, &event) {
		d.skip(Malformed, m.line)
		return
	}
	message := cmp.Or(event.Message, event.Note)
	about := cmp.Or(event.InvolvedObject, event.Regarding)
	if message == "" || mentionsAudit([]byte(message)) {
		return
	}
	object := m.object()
	object.Count = max(1, event.Count, event.Series.Count)
	object.CreatedMicros = parseMicros(cmp.Or(event.First, event.At, m.Metadata.Created))
	stamp := cmp.Or(event.Series.Last, event.Last, event.At, m.Metadata.Created)
	log := &auditsiftv1.LogLine{
		Message: redactLog(validText(message, maxMessageBytes)), Stamp: validName(stamp), Object: object,
		Subject: validName(strings.TrimPrefix(about.Namespace+"/"+about.Name, "/")),
	}
	d.emit(d.origin, &auditsiftv1.Event{TimeMicros: parseMicros(stamp), Line: m.line, Log: log}, nil)
}
