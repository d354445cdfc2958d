package decode

import (
	"bytes"
	"regexp"
	"strings"
)

// journalHeader is "TIME HOST PROGRAM[PID]: ", with the time in any of journalctl's short forms.
var journalHeader = regexp.MustCompile(`^(?:([A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?)|(?:[A-Z][a-z]{2} )?(` + dateAndTime + `)(?: [A-Z]{2,5})?|(\d{10}\.\d{6})|\[ *\d+\.\d{6}\]) ` +
	`(?P<host>[\w.-]+) (?P<program>[\w.@()-]+\[\d+\]|kernel): ?`)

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
	host := journalHeader.SubexpIndex("host")
	program, _, _ := strings.Cut(header[host+1], "[")
	d.writer = d.journalWriter(program, header[host])
	if header[1] != "" {
		return line[len(header[0]):], yearless("Jan _2 15:04:05", header[1]), true
	}
	return line[len(header[0]):], jsonTime([]byte(header[2] + header[host-1])), true
}

func (d *Decoder) journalWriter(program, host string) writer {
	// OpenShift starts the kubelet through these.
	if program == "hyperkube" || program == "kubenswrapper" {
		program = "kubelet"
	}
	return writer{program: d.intern(program), node: d.intern(host)}
}
