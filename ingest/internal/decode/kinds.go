package decode

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
)

var auditdRecord = regexp.MustCompile(`^(?:\S+ ){0,2}type=[A-Z_0-9\[\]]+ msg=audit\(`)

// isUnsupportedArchive knows 7z, RAR and LZ4.
func isUnsupportedArchive(head []byte) bool {
	return slices.ContainsFunc([]string{"7z\xbc\xaf", "Rar!\x1a", "\x04\x22\x4d\x18"},
		func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
}

// isBinary allows NUL, which pads logs after a crash, and the escapes of coloured logs.
func isBinary(head []byte) bool {
	control := 0
	for _, b := range head {
		if b != 0 && b < ' ' && !strings.ContainsRune("\t\n\r\x1b", rune(b)) {
			control++
		}
	}
	return control*50 > len(head) || bytes.HasPrefix(head, []byte("\x7fELF"))
}

// usesCarriageReturns spots lines that end in CR alone.
func usesCarriageReturns(head []byte) bool {
	return bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(0, len(head)-1)], '\r') >= 0
}

type carriageReturns struct{ io.Reader }

func (c carriageReturns) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
