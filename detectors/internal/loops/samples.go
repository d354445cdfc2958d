package loops

import (
	"cmp"
	"slices"

	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire/pack"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Sample is a request that is kept as evidence.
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
	const maxURIBytes, maxMessageBytes = 400, 700
	request := event.Request
	return Sample{
		Time:    event.TimeMicros,
		Source:  event.Source,
		Line:    event.Line,
		AuditID: request.AuditId,
		Verb:    request.Verb,
		URI:     text.Clip(request.Uri, maxURIBytes),
		User:    request.Username,
		Code:    request.Code,
		Message: text.Clip(request.Message, maxMessageBytes),
		Latency: request.LatencyMicros,
	}
}

// CompareSamples orders samples by time, and then by audit ID and URI.
func CompareSamples(a, b Sample) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(cmp.Compare(a.AuditID, b.AuditID), cmp.Compare(a.URI, b.URI))
}

// sharedFields returns the fields that are usually the same in all of a loop's requests.
func (s *Sample) sharedFields() [5]*string {
	return [...]*string{&s.Source, &s.Verb, &s.URI, &s.User, &s.Message}
}

// packedSamples holds a loop's first two requests and its last two, in order of time.
// Each sample is wrapped by [pack.Text], and consists of:
//
//   - a byte of flags, with a bit for each shared field that is written;
//   - the shared fields that differ from the first sample's, or all of them in the first sample;
//   - Time, Line, Code, Latency and AuditID.
type packedSamples []byte

const (
	samplesAtEachEnd = 2
	maxSamples       = 2 * samplesAtEachEnd
)

// appendSample packs a sample. first is the loop's first sample, packed, or is empty if
// s is the first.
func appendSample(out []byte, s *Sample, first []byte) []byte {
	firstFields := pack.Reader[[]byte]{Rest: first}
	firstFields.Take(1) // Skip the flags.
	start := len(out)
	out = append(out, 0) // The flags are set below.
	for i, field := range s.sharedFields() {
		inFirst := firstFields.Text()
		if len(first) == 0 || string(inFirst) != *field {
			out[start] |= 1 << i
			out = pack.Text(out, *field)
		}
	}
	out = pack.Int(out, s.Time)
	out = pack.Int(out, s.Line)
	out = pack.Int(out, int64(s.Code))
	out = pack.Int(out, s.Latency)
	return pack.Text(out, s.AuditID)
}

// unpack appends the samples to an empty slice.
func (p packedSamples) unpack(samples []Sample) []Sample {
	all := pack.Reader[string]{Rest: string(p)}
	for all.Rest != "" {
		var s Sample
		if len(samples) > 0 {
			s = samples[0]
		}
		from := pack.Reader[string]{Rest: all.Text()}
		flags := from.Uint()
		for i, field := range s.sharedFields() {
			if flags&(1<<i) != 0 {
				*field = from.Text()
			}
		}
		s.Time = from.Int()
		s.Line = from.Int()
		s.Code = int32(from.Int())
		s.Latency = from.Int()
		s.AuditID = from.Text()
		samples = append(samples, s)
	}
	return samples
}

// withLatest adds a sample that is later than all the others. This is the usual case,
// and needs no unpacking.
func (p packedSamples) withLatest(s *Sample) packedSamples {
	var sampleBuffer, wrappedBuffer [512]byte
	from := pack.Reader[[]byte]{Rest: p}
	first := from.Text()
	wrapped := pack.Text(wrappedBuffer[:0], appendSample(sampleBuffer[:0], s, first))

	from.Text() // Skip the second sample.
	thirdOffset := len(p) - len(from.Rest)
	from.Text() // Skip the third.
	// If there is a fourth, it takes the place of the third.
	if fourth := from.Rest; len(fourth) > 0 {
		copy(p[thirdOffset:], fourth)
		p = p[:thirdOffset+len(fourth)]
	}
	return splice(p, len(p), len(p), wrapped)
}

// with adds a sample of any time, by unpacking all the samples and packing them again.
func (p packedSamples) with(s *Sample) packedSamples {
	var buffer [maxSamples + 1]Sample
	all := p.unpack(buffer[:0])
	index, _ := slices.BinarySearchFunc(all, *s, CompareSamples)
	if len(all) == maxSamples && index == samplesAtEachEnd {
		return p // The sample is neither among the first nor among the last.
	}
	all = slices.Insert(all, index, *s)
	if len(all) > maxSamples {
		all = slices.Delete(all, samplesAtEachEnd, samplesAtEachEnd+1)
	}
	p = p[:0]
	for i := range all {
		p = p.withLatest(&all[i])
	}
	return p
}
