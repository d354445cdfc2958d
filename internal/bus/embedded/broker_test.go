package embedded_test

import (
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/bus/embedded"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestAGarbledMessageStaysOutOfTheLog(t *testing.T) {
	t.Parallel()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	expect.OK(t, err)
	defer log.Close()
	running, err := embedded.Start(embedded.Options{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Log: slog.New(slog.NewTextHandler(log, nil))})
	expect.OK(t, err)
	defer running.Stop()
	sender, err := net.Dial("tcp", running.Addr().String())
	expect.OK(t, err)
	defer sender.Close()
	_, err = io.WriteString(sender, "CONNECT {}\r\nPUB auditsift.raw.a 2\r\n{\"key\":\"c4n4ry\"}\r\n")
	expect.OK(t, err)
	var logged []byte
	expect.Eventually(t, "the wrong length is reported", func() bool {
		logged, err = os.ReadFile(log.Name())
		return err == nil && strings.Contains(string(logged), "parser ERROR")
	})
	expect.Lacks(t, string(logged), "c4n4ry")
}
