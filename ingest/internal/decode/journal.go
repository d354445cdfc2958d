package decode

import (
	"bytes"
	"regexp"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// journalHeader is "TIME [HOST] PROGRAM[PID]: ", with the time in any of journalctl's short forms.
var journalHeader = regexp.MustCompile(`^(?:(?P<yearless>[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?)|[A-Z][a-z]{2} (?P<full>` + dateAndTime + `)(?: [A-Z]{2,5})?|` +
	`(?P<stamp>` + dateAndTime + `|\d{10}\.\d{6})|\[ *\d+\.\d{6}(?: <[ \d.]+>[ *]?)?\]) (?:(?P<host>[\w.-]+) )?(?P<program>[\w.@()-]+\[\d+\]|kernel): ?`)

// cutJournalHeader reads a line of journalctl's, and sets the writer. A pod's log has none.
func (d *Decoder) cutJournalHeader(line []byte) (content []byte, at logTime, ok bool) {
	const longestHeader = 400
	start := line[:min(len(line), longestHeader)]
	if d.writer.pod != "" || !bytes.Contains(start, []byte("]:")) && !bytes.Contains(start, []byte(" kernel:")) {
		return nil, logTime{}, false
	}
	header := journalHeader.FindStringSubmatch(string(start))
	if header == nil {
		return nil, logTime{}, false
	}
	group := func(name string) string { return header[journalHeader.SubexpIndex(name)] }
	// A program's own log can have its level there, and a thread's number after it.
	if host := group("host"); len(host) > 1 && parseLevel(host) != auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED {
		return nil, logTime{}, false
	}
	program, _, _ := strings.Cut(group("program"), "[")
	d.writer = d.journalWriter(strings.TrimSuffix(program, ".service"), group("host"))
	if stamp := group("yearless"); stamp != "" {
		return line[len(header[0]):], yearless("Jan _2 15:04:05", stamp), true
	}
	return line[len(header[0]):], jsonTime([]byte(group("full") + group("stamp"))), true
}

func (d *Decoder) journalWriter(program, host string) writer {
	// OpenShift starts the kubelet through these.
	if program == "hyperkube" || program == "kubenswrapper" {
		program = "kubelet"
	}
	return writer{program: d.intern(program), node: d.intern(host)}
}
