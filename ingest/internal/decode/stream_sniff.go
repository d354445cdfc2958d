package decode

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
)

var htmlOpening = regexp.MustCompile(`^\s*(?i:<!doctype html|<html)`)

// secretsFile matches the paths at which collectors save Secrets. Such a file is never read.
var secretsFile = regexp.MustCompile(`[/!]secrets(?:/[^/]+(?:/[^/]+)?)?\.(?:yaml|yml|json)$`)

// auditdRecord matches a line of Linux's auditd, whose log is easily mistaken for a Kubernetes audit log.
var auditdRecord = regexp.MustCompile(`^(?:\S+ ){0,2}type=[A-Z_0-9\[\]]+ msg=audit\(`)

// isUnsupportedArchive reports whether a stream starts as 7z, RAR or LZ4.
func isUnsupportedArchive(head []byte) bool {
	return slices.ContainsFunc([]string{"7z\xbc\xaf", "Rar!\x1a", "\x04\x22\x4d\x18"},
		func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
}

// isBinary reports whether a stream is an ELF program, or has over 2% control characters. It does not
// count NUL, which pads a log after a crash, or the escapes of a coloured log.
func isBinary(head []byte) bool {
	control := 0
	for _, b := range head {
		if b != 0 && b < ' ' && !strings.ContainsRune("\t\n\r\x1b", rune(b)) {
			control++
		}
	}
	return control*50 > len(head) || bytes.HasPrefix(head, []byte("\x7fELF"))
}

// usesCarriageReturns reports whether a stream's lines end in CR alone.
func usesCarriageReturns(head []byte) bool {
	return bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(0, len(head)-1)], '\r') >= 0
}

// carriageReturnReader turns each CR into a line feed.
type carriageReturnReader struct{ io.Reader }

func (c carriageReturnReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
