package decode

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// runtimeLine is a line without the prefix that a container runtime, kubectl or `oc adm node-logs` put before it.
type runtimeLine struct {
	content []byte
	at      logTime
	// isCRI is set if the prefix is in the CRI's log format, which has a stream and a tag.
	isCRI bool
	// isPartial is set if the tag says that more parts of the line follow.
	isPartial bool
	// stream is stdout or stderr, after whatever came before the time. It is the same for all parts of a split line.
	stream []byte
}

// parseRuntimeLine parses "[NODE] [[pod/NAME/CONTAINER]] TIME [stdout F|P] CONTENT".
// A line with no such time is all content.
func parseRuntimeLine(line []byte) runtimeLine {
	const maxWords, maxPrefixBytes = 3, 1024
	prefixEnd := min(len(line), maxPrefixBytes)
	start := 0
	for words := 0; words < maxWords && start < prefixEnd; words++ {
		length := bytes.IndexAny(line[start:prefixEnd], " \t")
		if length < 0 {
			length = prefixEnd - start
		}
		word := line[start : start+length]
		next := min(len(line), start+length+1)
		if len(word) > len("2006-01-02T") && word[len("2006-01-02")] == 'T' {
			if micros := parseMicros(string(word)); micros != 0 {
				return cutCRITag(line[:start], line[next:], logTime{micros, string(word)})
			}
		}
		if length == 0 || bytes.ContainsAny(word, `{"=`) {
			break
		}
		start = next
	}
	return runtimeLine{content: line}
}

// cutCRITag takes "stdout F " or the like, if it is there, off the rest of a line after its time.
func cutCRITag(prefix, rest []byte, at logTime) runtimeLine {
	stream, tagged, _ := bytes.Cut(rest, []byte(" "))
	tag, content, _ := bytes.Cut(tagged, []byte(" "))
	hasStream := string(stream) == "stdout" || string(stream) == "stderr"
	hasTag := string(tag) == "F" || string(tag) == "P"
	if !hasStream || !hasTag {
		return runtimeLine{content: rest, at: at}
	}
	return runtimeLine{content: content, at: at, isCRI: true, isPartial: tag[0] == 'P', stream: slices.Concat(prefix, stream)}
}

var kubectlPrefix = regexp.MustCompile(`^\[pod/([^/\] ]+)/([^/\] ]+)\] `)

// cutKubectlPrefix takes off what kubectl logs --prefix puts before a line, and sets the producer from it.
func (d *Decoder) cutKubectlPrefix(line []byte) []byte {
	if !bytes.HasPrefix(line, []byte("[pod/")) {
		return line
	}
	prefix := kubectlPrefix.FindSubmatch(line)
	if prefix == nil {
		return line
	}
	d.producer = d.podProducer(d.producer.namespace, string(prefix[1]), string(prefix[2]), "")
	return line[len(prefix[0]):]
}

// journalHeader matches "TIME [HOST] PROGRAM[PID]: ", with the time in any of journalctl's short formats.
var journalHeader = regexp.MustCompile(`^(?:` +
	`(?P<yearless>[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?)|` + // short, short-precise
	`[A-Z][a-z]{2} (?P<full>` + dateAndTime + `)(?: [A-Z]{2,5})?|` + // short-full
	`(?P<stamp>` + dateAndTime + `|\d{10}\.\d{6})|` + // short-iso, short-unix
	`\[ *\d+\.\d{6}(?: <[ \d.]+>[ *]?)?\]` + // short-monotonic, short-delta
	`) (?:(?P<host>[\w.-]+) )?(?P<program>[\w.@()-]+\[\d+\]|kernel): ?`)

// cutJournalHeader takes journalctl's header off a line, and sets the producer from it. It reports false
// for a line with no such header, and for every line of a pod's log.
func (d *Decoder) cutJournalHeader(line []byte) (content []byte, at logTime, ok bool) {
	const maxHeaderBytes = 400
	start := line[:min(len(line), maxHeaderBytes)]
	if d.producer.pod != "" || !bytes.Contains(start, []byte("]:")) && !bytes.Contains(start, []byte(" kernel:")) {
		return nil, logTime{}, false
	}
	header := journalHeader.FindStringSubmatch(string(start))
	if header == nil {
		return nil, logTime{}, false
	}
	group := func(name string) string { return header[journalHeader.SubexpIndex(name)] }
	// A program's own "TIME ERROR worker[3]: " looks the same, with its level in place of the host.
	if host := group("host"); len(host) > 1 && parseLevel(host) != auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED {
		return nil, logTime{}, false
	}
	program, _, _ := strings.Cut(group("program"), "[")
	d.producer = d.journalProducer(strings.TrimSuffix(program, ".service"), group("host"))
	if stamp := group("yearless"); stamp != "" {
		return line[len(header[0]):], parseYearless("Jan _2 15:04:05", stamp), true
	}
	return line[len(header[0]):], parseLogTime([]byte(group("full") + group("stamp"))), true
}

// sectionStart and sectionEnd are the lines around each pod's log in the output of kubectl cluster-info dump.
var (
	sectionStart = regexp.MustCompile(`^==== START logs for container (\S+) of pod ([^/ ]+)/(\S+) ====`)
	sectionEnd   = []byte("==== END logs for ")
)

// journalNotice matches a remark of journalctl's own among the lines of a journal.
var journalNotice = regexp.MustCompile(`^-- (?:Logs begin|Journal begins|No entries|Boot |Reboot|cursor: )`)

// takeSectionMarker reports whether a line is a marker that a tool puts between logs. A marker of
// kubectl cluster-info dump also ends the open entry and sets the producer.
func (d *Decoder) takeSectionMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("==== ")) {
		return bytes.HasPrefix(line, []byte("-- ")) && journalNotice.Match(line)
	}
	start := sectionStart.FindSubmatch(line)
	if start == nil && !bytes.HasPrefix(line, sectionEnd) {
		return false
	}
	d.finishEntry()
	d.producer = producer{program: unnamedProgram}
	d.latestMicros = 0
	if start != nil {
		d.producer = d.podProducer(string(start[2]), string(start[3]), string(start[1]), "")
	}
	return true
}
