package decode

import (
	"bytes"
	"io"
	"regexp"
	"strings"
)

var auditdRecord = regexp.MustCompile(`^(?:\S+ ){0,2}type=[A-Z_0-9\[\]]+ msg=audit\(`)

// otherKind returns the reason to skip a file that holds no log, or "".
func otherKind(head []byte) string {
	// xz, 7z, RAR and LZ4.
	for _, magic := range []string{"\xfd7zXZ\x00", "7z\xbc\xaf", "Rar!\x1a", "\x04\x22\x4d\x18"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return UnsupportedArchive
		}
	}
	// NUL pads logs after a crash, and coloured logs have escapes.
	control := 0
	for _, b := range head {
		if b != 0 && b < ' ' && !strings.ContainsRune("\t\n\r\x1b", rune(b)) {
			control++
		}
	}
	if (control*50 > len(head) || bytes.HasPrefix(head, []byte("\x7fELF"))) && !mentionsAudit(head) {
		return BinaryFile
	}
	return ""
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
