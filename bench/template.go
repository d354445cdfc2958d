package main

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The blanks in a line, for what differs from one request to the next. Filling
// them in is cheap, which matters since the generator shares its cores with serve.
const (
	auditID    = "\x01"
	stage      = "\x02"
	receivedAt = "\x03"
	stageAt    = "\x04"
	version    = "\x05"
	newName    = "\x06"
	oneOfFew   = "\x07"
	credential = "\x08"
	slowness   = "\x09"
)

// A template is a line, cut after each blank.
type template []string

func newTemplate(line string) (pieces template) {
	for {
		end := strings.IndexFunc(line, func(c rune) bool { return c < '\n' }) + 1
		if end == 0 {
			return append(pieces, line)
		}
		pieces, line = append(pieces, line[:end]), line[end:]
	}
}

// templates holds, for each habit, those of its components and objects. A fleet's clusters share them.
var templates = struct {
	sync.Mutex
	made map[templatesKey][]template
}{made: map[templatesKey][]template{}}

type templatesKey struct {
	habit
	bodies bool
}

// templatesOf lists them in the order in which they take turns.
func templatesOf(each habit, bodies bool) []template {
	templates.Lock()
	defer templates.Unlock()
	key := templatesKey{each, bodies}
	for turn := len(templates.made[key]); turn < each.users*each.objects; turn++ {
		templates.made[key] = append(templates.made[key], newTemplate(each.request(turn).line(bodies)))
	}
	return templates.made[key]
}

// occasion is what the blanks are filled from.
type occasion struct {
	id      [2]uint64
	token   uint64
	stage   string
	at      time.Time
	took    time.Duration
	turn    int
	wasSlow bool
}

// spread scatters small numbers over all 64 bits.
const spread = 0x9e3779b97f4a7c15

func (t template) fill(out []byte, o *occasion) []byte {
	for _, piece := range t[:len(t)-1] {
		switch out = append(out, piece[:len(piece)-1]...); piece[len(piece)-1:] {
		case auditID:
			out = appendUUID(out, o.id[0], o.id[1])
		case stage:
			out = append(out, o.stage...)
		case receivedAt:
			out = appendStamp(out, o.at.Add(-o.took))
		case stageAt:
			out = appendStamp(out, o.at)
		case version:
			out = strconv.AppendInt(out, int64(1e6+o.turn), 10)
		case newName:
			out = strconv.AppendUint(out, uint64(o.turn)*2654435761%(1<<40)+1<<40, 16)
		case oneOfFew:
			out = strconv.AppendInt(out, int64(o.turn%97), 10)
		case credential:
			out = appendUUID(out, o.token, ^o.token)
		case slowness:
			if o.wasSlow {
				out = append(out, `"apiserver.latency.k8s.io/total":"`+o.took.String()+`",`...)
			}
		}
	}
	return append(out, t[len(t)-1]...)
}

func appendUUID(out []byte, high, low uint64) []byte {
	rest := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), high), low)
	for _, length := range [...]int{4, 2, 2, 2} {
		out, rest = append(hex.AppendEncode(out, rest[:length]), '-'), rest[length:]
	}
	return hex.AppendEncode(out, rest)
}

// appendStamp goes by way of RFC 3339, the one layout that is written quickly.
func appendStamp(out []byte, at time.Time) []byte {
	out = at.AppendFormat(out, time.RFC3339)
	zone := len(out) - len("Z")
	out = strconv.AppendInt(out[:zone], int64(1e6+at.Nanosecond()/1e3), 10)
	out[zone] = '.'
	return append(out, 'Z')
}
