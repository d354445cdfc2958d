package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/text"
)

func TestUTF16WithNoByteOrderMarkIsBlamedOnTheEncoding(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	log := save(t, "audit.log", absentLoop(3))
	for _, each := range []struct {
		name, content string
		// command is followed by the file's path.
		command []string
	}{
		{"config", "ingest:\n  dropBodies: [pods]\n", []string{"scan", log, "--config"}},
		{"config with a comment", "# ours\ningest:\n  dropBodies: [pods]\n", []string{"scan", log, "--config"}},
		{"config as JSON", `{"ingest": {}}`, []string{"scan", log, "--config"}},
		{"rules", "rules:\n- name: a\n", []string{"scan", log, "--rules"}},
		{"baseline", `{"findings": []}`, []string{"scan", log, "--baseline"}},
		{"backup", `{"auditsiftBackup": 2}`, []string{"restore", "--nats", server.Listener.Addr().String()}},
		{"token", "token\n", []string{"problems", "--server", server.URL, "--token-file"}},
		{"log", absentLoop(3), []string{"scan"}},
	} {
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			encoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String(each.content)
			expect.OK(t, err)
			printed, status := attempt(t, append(each.command, save(t, "file.yaml", encoded))...)
			expect.Contains(t, fmt.Sprint(each.name, ": exit ", status, " ", printed), "exit 2", text.EncodingHint)
		}
	}
}
