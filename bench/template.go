package main

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"
	"time"
)

// These control characters are placeholders in an audit record, for the values that differ between
// requests. Filling them in is cheap, which matters because the generator shares its cores with serve.
const (
	auditID           = "\x01"
	stage             = "\x02"
	receivedAt        = "\x03"
	stageAt           = "\x04"
	version           = "\x05"
	newName           = "\x06"
	reviewedUser      = "\x07"
	credential        = "\x08"
	latencyAnnotation = "\x09"
)

// A template is an audit record that is split after each placeholder. Every piece but the last ends in one.
type template []string

func newTemplate(line string) (pieces template) {
	for {
		end := strings.IndexFunc(line, func(c rune) bool { return c < '\n' }) + 1
		if end == 0 {
			return append(pieces, line)
		}
		pieces = append(pieces, line[:end])
		line = line[end:]
	}
}

// templates caches each pattern's templates, so that a fleet's clusters share them.
var templates = struct {
	sync.Mutex
	byKey map[templatesKey][]template
}{byKey: map[templatesKey][]template{}}

type templatesKey struct {
	pattern
	bodies bool
}

// templatesOf returns a template for each of a pattern's components and objects, in the order of pattern.request.
func templatesOf(each pattern, bodies bool) []template {
	templates.Lock()
	defer templates.Unlock()
	key := templatesKey{each, bodies}
	for n := len(templates.byKey[key]); n < each.users*each.objects; n++ {
		templates.byKey[key] = append(templates.byKey[key], newTemplate(each.request(n).line(bodies)))
	}
	return templates.byKey[key]
}

// recordValues holds what one record puts in a template's placeholders.
type recordValues struct {
	// id is the audit ID.
	id [2]uint64
	// token identifies the service account token.
	token uint64
	stage string
	at    time.Time
	took  time.Duration
	// number counts the pattern's requests from 0.
	number  int
	wasSlow bool
}

// hashMultiplier scatters small numbers over all 64 bits, as in Fibonacci hashing.
const hashMultiplier = 0x9e3779b97f4a7c15

// fill appends the record to out, with its placeholders replaced.
func (t template) fill(out []byte, values *recordValues) []byte {
	for _, piece := range t[:len(t)-1] {
		out = append(out, piece[:len(piece)-1]...)
		switch piece[len(piece)-1:] {
		case auditID:
			out = appendUUID(out, values.id[0], values.id[1])
		case stage:
			out = append(out, values.stage...)
		case receivedAt:
			out = appendTimestamp(out, values.at.Add(-values.took))
		case stageAt:
			out = appendTimestamp(out, values.at)
		case version:
			out = strconv.AppendInt(out, int64(1e6+values.number), 10)
		case newName:
			// The result is eleven hex digits that look random and differ for each number.
			out = strconv.AppendUint(out, uint64(values.number)*2654435761%(1<<40)+1<<40, 16)
		case reviewedUser:
			out = strconv.AppendInt(out, int64(values.number%97), 10)
		case credential:
			out = appendUUID(out, values.token, ^values.token)
		case latencyAnnotation:
			if values.wasSlow {
				out = append(out, `"apiserver.latency.k8s.io/total":"`+values.took.String()+`",`...)
			}
		}
	}
	return append(out, t[len(t)-1]...)
}

func appendUUID(out []byte, high, low uint64) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], high)
	binary.BigEndian.PutUint64(id[8:], low)
	rest := id[:]
	for _, length := range [...]int{4, 2, 2, 2} {
		out = hex.AppendEncode(out, rest[:length])
		out = append(out, '-')
		rest = rest[length:]
	}
	return hex.AppendEncode(out, rest)
}

// appendTimestamp appends a UTC time with microseconds. It formats whole seconds and adds
// the fraction itself, because the time package has a fast path only for RFC 3339.
func appendTimestamp(out []byte, at time.Time) []byte {
	out = at.AppendFormat(out, time.RFC3339)
	zone := len(out) - len("Z")
	// Adding 1e6 pads the fraction to six digits. The leading 1 is then overwritten by the point.
	out = strconv.AppendInt(out[:zone], int64(1e6+at.Nanosecond()/1e3), 10)
	out[zone] = '.'
	return append(out, 'Z')
}
