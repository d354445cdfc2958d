package loops

import (
	"cmp"
	"slices"

	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Sample is a request kept as evidence.
type Sample struct {
	Time    int64  `json:"time"`
	Source  string `json:"source"`
	Line    int64  `json:"line"`
	AuditID string `json:"auditID"`
	Verb    string `json:"verb"`
	URI     string `json:"uri"`
	User    string `json:"user"`
	Code    int32  `json:"code"`
	Message string `json:"message"`
	Latency int64  `json:"latency"`
}

func sampleOf(event *auditsiftv1.Event) Sample {
	const longestURI, longestMessage = 400, 700
	r := event.Request
	return Sample{
		event.TimeMicros, event.Source, event.Line, r.AuditId, r.Verb,
		text.Clip(r.Uri, longestURI), r.Username, r.Code, text.Clip(r.Message, longestMessage), r.LatencyMicros,
	}
}

// CompareSamples orders by time.
func CompareSamples(a, b Sample) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(cmp.Compare(a.AuditID, b.AuditID), cmp.Compare(a.URI, b.URI))
}

// repeating are the texts that a loop's requests mostly share.
func (s *Sample) repeating() [5]*string {
	return [...]*string{&s.Source, &s.Verb, &s.URI, &s.User, &s.Message}
}

// samples are a loop's first two requests and its last two, each a packed text. That has a
// byte of flags for the repeating texts that differ from the first sample's, those, and the rest.
type samples []byte

const samplesAtEachEnd = 2

// appendSample takes nothing as first for the first sample itself.
func appendSample(out []byte, s *Sample, first []byte) []byte {
	flags, base := len(out), pack.Reader[[]byte]{Rest: first}
	base.Take(1)
	out = append(out, 0)
	for i, text := range s.repeating() {
		if len(first) == 0 || string(base.Text()) != *text {
			out[flags] |= 1 << i
			out = pack.Text(out, *text)
		}
	}
	return pack.Text(pack.Int(pack.Int(pack.Int(pack.Int(out, s.Time), s.Line), int64(s.Code)), s.Latency), s.AuditID)
}

func (ss samples) unpack(into []Sample) []Sample {
	for all := (pack.Reader[string]{Rest: string(ss)}); all.Rest != ""; {
		var s Sample
		if len(into) > 0 {
			s = into[0]
		}
		from := pack.Reader[string]{Rest: all.Text()}
		flags := from.Uint()
		for i, text := range s.repeating() {
			if flags&(1<<i) != 0 {
				*text = from.Text()
			}
		}
		s.Time, s.Line, s.Code, s.Latency, s.AuditID = from.Int(), from.Int(), int32(from.Int()), from.Int(), from.Text()
		into = append(into, s)
	}
	return into
}

// withLatest adds a sample that is later than all others.
func (ss samples) withLatest(s *Sample) samples {
	var room, framed [512]byte
	all := pack.Reader[[]byte]{Rest: ss}
	packed := pack.Text(framed[:0], appendSample(room[:0], s, all.Text()))
	all.Text()
	third := len(ss) - len(all.Rest)
	if all.Text(); len(all.Rest) > 0 {
		ss = ss[:third+copy(ss[third:], all.Rest)]
	}
	return splice(ss, len(ss), len(ss), packed)
}

// with adds a sample of any time.
func (ss samples) with(s *Sample) samples {
	var room [2*samplesAtEachEnd + 1]Sample
	all := ss.unpack(room[:0])
	index, _ := slices.BinarySearchFunc(all, *s, CompareSamples)
	if len(all) == 2*samplesAtEachEnd && index == samplesAtEachEnd {
		return ss
	}
	if all = slices.Insert(all, index, *s); len(all) > 2*samplesAtEachEnd {
		all = slices.Delete(all, samplesAtEachEnd, samplesAtEachEnd+1)
	}
	ss = ss[:0]
	for i := range all {
		ss = ss.withLatest(&all[i])
	}
	return ss
}
