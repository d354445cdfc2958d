package decode

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"
)

// runtimeLine is a line with what a container runtime, kubectl or
// `oc adm node-logs` put before it taken off.
type runtimeLine struct {
	content []byte
	at      logTime
	// isCRI is set if it has a stream and a tag. The parts of a split line have
	// the same stream, prefix included.
	isCRI, isPartial bool
	stream           []byte
}

// parseRuntimeLine reads "[NODE] [[pod/NAME/CONTAINER]] TIME [stdout F|P] CONTENT".
// A line with no such time is all content.
func parseRuntimeLine(line []byte) runtimeLine {
	const mostWords, longestPrefix = 3, 1024
	for start, words := 0, 0; words < mostWords && start < len(line); words++ {
		length := bytes.IndexAny(line[start:min(len(line), longestPrefix)], " \t")
		if length < 0 {
			length = min(len(line), longestPrefix) - start
		}
		word, rest := line[start:start+length], line[min(len(line), start+length+1):]
		if len(word) > len("2006-01-02T") && word[len("2006-01-02")] == 'T' {
			if micros := parseMicros(string(word)); micros != 0 {
				return cutCRITag(line[:start], rest, logTime{micros, string(word)})
			}
		}
		if start += length + 1; length == 0 || start >= longestPrefix || bytes.ContainsAny(word, `{"=`) {
			break
		}
	}
	return runtimeLine{content: line}
}

func cutCRITag(prefix, rest []byte, at logTime) runtimeLine {
	stream, tagged, _ := bytes.Cut(rest, []byte(" "))
	tag, content, _ := bytes.Cut(tagged, []byte(" "))
	if string(stream) != "stdout" && string(stream) != "stderr" || string(tag) != "F" && string(tag) != "P" {
		return runtimeLine{content: rest, at: at}
	}
	return runtimeLine{content: content, at: at, isCRI: true, isPartial: tag[0] == 'P', stream: slices.Concat(prefix, stream)}
}

// containerRecord decodes {"log":"…"}, as Docker's json-file driver writes it
// and Fluent Bit's tail input sends it.
func containerRecord(d *Decoder, record object) bool {
	content := record.text("log")
	if content == "" {
		return false
	}
	stream := record.text("stream") + string(record.fields["kubernetes"])
	if isPartial := record.isPartial(content); isPartial || d.partials.open[stream] != nil {
		if !isPartial {
			content = strings.TrimRight(content, "\r\n")
		}
		d.within(Cluster{}, record.line, func() { d.joined(stream, []byte(content), isPartial, record.line, record.at) })
	} else {
		d.unwrap(Cluster{}, content, record)
	}
	return true
}

// isPartial goes by the tag that Fluent Bit copies from the runtime. Docker has
// none, and ends only the last part with a line break.
func (o object) isPartial(content string) bool {
	if tag := o.text("_p") + o.text("logtag"); tag != "" {
		return tag == "P"
	}
	isDocker := o.fields["stream"] != nil && o.fields["time"] != nil && (len(o.fields) == 3 || len(o.fields) == 4 && o.fields["attrs"] != nil)
	return isDocker && !strings.HasSuffix(content, "\n") && (content[0] != '{' || !json.Valid([]byte(content)))
}

// partials holds the lines that a runtime has split, until their last part comes.
type partials struct {
	open  map[string]*partial
	bytes int
}

type partial struct {
	content   []byte
	line      int64
	at        logTime
	isTooLong bool
}

func (d *Decoder) joined(stream string, part []byte, isPartial bool, line int64, at logTime) {
	const mostStreams = 1024
	whole := d.partials.open[stream]
	if whole == nil && !isPartial {
		d.content(part, line, at)
		return
	}
	if whole == nil {
		if len(d.partials.open) >= mostStreams || d.partials.open == nil {
			d.abandonPartials()
		}
		whole = &partial{line: line, at: logTime{at.micros, strings.Clone(at.stamp)}}
		d.partials.open[strings.Clone(stream)] = whole
	}
	if whole.isTooLong = whole.isTooLong || d.partials.bytes+len(part) > MaxRecordBytes; !whole.isTooLong {
		whole.content, d.partials.bytes = append(whole.content, part...), d.partials.bytes+len(part)
	}
	if isPartial {
		return
	}
	delete(d.partials.open, stream)
	if d.partials.bytes -= len(whole.content); whole.isTooLong {
		d.skip(TooLong, whole.line)
	} else {
		d.content(whole.content, whole.line, whole.at)
	}
}

// abandonPartials passes over lines whose end never came. The middle of an audit
// record looks like any text, and can be a Secret.
func (d *Decoder) abandonPartials() {
	for _, cut := range slices.SortedFunc(maps.Values(d.partials.open), func(a, b *partial) int { return int(a.line - b.line) }) {
		if !d.audit(cut.content, cut.line) {
			d.skip(Malformed, cut.line)
		}
	}
	d.partials = partials{open: map[string]*partial{}}
}

// WholeLines returns how much of the start of a growing file can be decoded on
// its own: up to the last line end that is not inside a line which the container
// runtime has split.
func WholeLines(content []byte) int {
	open, whole, length := map[string]bool{}, 0, 0
	for line := range bytes.Lines(content) {
		if length += len(line); line[len(line)-1] != '\n' {
			break
		}
		stream, isPartial := "", false
		var docker object
		if stamped := parseRuntimeLine(bytes.TrimRight(line, "\r\n")); stamped.isCRI {
			stream, isPartial = string(stamped.stream), stamped.isPartial
		} else if bytes.HasPrefix(line, []byte(`{"log":"`)) && parse(line, &docker.fields) && docker.text("log") != "" {
			stream, isPartial = docker.text("stream"), docker.isPartial(docker.text("log"))
		}
		if open[stream] = true; !isPartial {
			delete(open, stream)
		}
		if len(open) == 0 {
			whole = length
		}
	}
	return whole
}
