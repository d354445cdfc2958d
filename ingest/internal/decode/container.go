package decode

import (
	"bytes"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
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

// containerRecord decodes a line of a container's output as Docker's json-file
// driver, Fluent Bit or the journal wraps it.
func containerRecord(d *Decoder, record object) bool {
	stream := record.text("stream") + record.text("CONTAINER_ID") + string(record.fields["kubernetes"])
	content, isOpen := record.text("log"), d.partials.open[stream] != nil
	if content == "" && (isOpen || record.tag() != "") {
		content, _ = record.message()
	}
	if content == "" {
		return false
	}
	if isPartial := record.isPartial(content, isOpen); isPartial || isOpen {
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
		if !isPartial {
			content = strings.TrimRight(content, "\r\n")
		}
		d.within(Cluster{}, record.line, func() { d.joined(stream, []byte(content), isPartial, record.line, record.at) })
	} else {
		d.unwrap(Cluster{}, content, record)
	}
	return true
}

// tag is the runtime's P or F, where the record has kept it.
func (o object) tag() string {
	if o.text("CONTAINER_PARTIAL_MESSAGE") == "true" && o.text("CONTAINER_PARTIAL_LAST") != "true" {
		return "P"
	}
	return o.text("_p") + o.text("logtag")
}

// isPartial goes by the tag. Docker has none, and ends only the last part with a
// line break. A collector may have trimmed those, so in a record with more than
// Docker's own fields only unfinished JSON is taken for a part.
func (o object) isPartial(content string, isOpen bool) bool {
	if tag := o.tag(); tag != "" || o.fields["stream"] == nil || strings.HasSuffix(content, "\n") {
		return tag == "P"
	}
	if content[0] == '{' && json.Valid([]byte(content)) {
		return false
	}
	isDockers := o.fields["time"] != nil && (len(o.fields) == 3 || len(o.fields) == 4 && o.fields["attrs"] != nil)
	return isDockers || isOpen || strings.HasPrefix(content, `{"`)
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
			stream, isPartial = docker.text("stream"), docker.isPartial(docker.text("log"), open[docker.text("stream")])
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
