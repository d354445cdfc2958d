//go:build programs

package deploytest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const anyLoopbackPort = "127.0.0.1:0"

// auditEvent is enough, alone, for a finding of deprecated-api.
const auditEvent = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":"1","stage":"ResponseComplete",` +
	`"verb":"get","requestURI":"/apis/batch/v1beta1/namespaces/shop/cronjobs/daily","user":{"username":"system:serviceaccount:shop:reports"},` +
	`"objectRef":{"resource":"cronjobs","namespace":"shop","name":"daily","apiGroup":"batch","apiVersion":"v1beta1"},"responseStatus":{"code":200},` +
	`"requestReceivedTimestamp":"2024-01-02T03:04:05.000000Z","stageTimestamp":"2024-01-02T03:04:05.001000Z",` +
	`"annotations":{"k8s.io/deprecated":"true","k8s.io/removed-release":"1.25"}}` + "\n"

// start runs one of the binaries until the test ends. It returns the groups of
// ready, once the program's log matches that.
func start(t *testing.T, program string, args, env []string, ready *regexp.Regexp) []string {
	t.Helper()
	folder := t.TempDir()
	log, err := os.Create(filepath.Join(folder, "log"))
	must(t, err)
	defer log.Close()
	command := exec.CommandContext(t.Context(), filepath.Join(binaries, program), args...)
	command.Dir, command.Stderr, command.Env = folder, log, append([]string{"TMPDIR=" + folder}, env...)
	must(t, command.Start())
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // It is killed when the test ends, and its log tells of any earlier end.
		close(ended)
	}()
	t.Cleanup(func() {
		<-ended
		if t.Failed() {
			t.Logf("%s %q:\n%s", program, args, read(t, log.Name()))
		}
	})
	var groups []string
	eventually(t, func() error {
		select {
		case <-ended:
			t.Fatalf("%s ended: %s", program, command.ProcessState)
		default:
		}
		groups = ready.FindStringSubmatch(read(t, log.Name()))
		if groups == nil {
			return fmt.Errorf("%s is not ready", program)
		}
		return nil
	})
	return groups[1:]
}

// service is a running auditsift.
type service struct {
	client    *http.Client
	url, nats string
}

var readyLine = regexp.MustCompile(`msg=ready http=(\S+) nats=(?:\w+://)?(\S+)\s`)

// startAuditsift moves the listeners that args name to free ports on loopback.
func startAuditsift(t *testing.T, args, env []string) service {
	t.Helper()
	var onLoopback []string
	for _, arg := range args {
		if flag, _, _ := strings.Cut(arg, "="); flag == "--listen" || flag == "--nats-listen" {
			arg = flag + "=" + anyLoopbackPort
		}
		onLoopback = append(onLoopback, arg)
	}
	env = append(env, "AUDITSIFT_LISTEN="+anyLoopbackPort, "AUDITSIFT_NATS_LISTEN="+anyLoopbackPort)
	addresses := start(t, "auditsift", onLoopback, env, readyLine)
	return service{client: http.DefaultClient, url: addresses[0], nats: addresses[1]}
}

// call posts the body, or gets the path if there is none.
func (s service) call(t *testing.T, path, token, body string) (status int, answer string) {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, s.url+path, strings.NewReader(body))
	must(t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := s.client.Do(request)
	must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(content)
}

func (s service) expect(t *testing.T, want int, path, token, body string) {
	t.Helper()
	if status, answer := s.call(t, path, token, body); status != want {
		t.Fatalf("%s with %s: got %d, want %d: %s", path, cmp.Or(token, "no token"), status, want, answer)
	}
}

func (s service) await(t *testing.T, path, token, text string) {
	t.Helper()
	eventually(t, func() error {
		if status, answer := s.call(t, path, token, ""); !strings.Contains(answer, text) {
			return fmt.Errorf("%s lacks %s: %d %s", path, text, status, answer)
		}
		return nil
	})
}

func (s service) awaitFinding(t *testing.T, cluster, token string) {
	t.Helper()
	s.await(t, "/v1/findings?cluster="+cluster, token, `"deprecated-api"`)
}

var absolutePath = regexp.MustCompile(`(^|=|: |- )/`)

// moved puts root before each absolute path in an argument or a YAML text.
func moved(root, text string) string { return absolutePath.ReplaceAllString(text, "${1}"+root+"/") }

func under(root string, args []string) (movedArgs []string) {
	for _, arg := range args {
		movedArgs = append(movedArgs, moved(root, arg))
	}
	return movedArgs
}
