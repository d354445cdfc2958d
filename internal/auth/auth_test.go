package auth_test

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

var quiet = slog.New(slog.DiscardHandler)

func write(t *testing.T, path, content string) string {
	t.Helper()
	expect.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// admit takes "METHOD URL", and headers as names and values in turn.
func admit(policy auth.Policy, peer, line string, header ...string) int {
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, target, nil)
	request.RemoteAddr = cmp.Or(peer, request.RemoteAddr)
	for i := 0; i < len(header); i += 2 {
		request.Header.Add(header[i], header[i+1])
	}
	mux, answer := http.NewServeMux(), httptest.NewRecorder()
	for _, pattern := range []string{"/", auth.IngestRoute} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			_, status, _ := policy.Admit(r)
			w.WriteHeader(status)
		})
	}
	mux.ServeHTTP(answer, request)
	return answer.Code
}

func TestOnlyTheProxyIsBelieved(t *testing.T) {
	t.Setenv("PROXY_SECRET", "old\nnew")
	keyring, err := auth.NewKeyring(config.Auth{Proxy: &config.Proxy{
		UserHeader: "User", GroupsHeader: "Groups", WriteGroups: []string{"sre"}, SecretEnv: "PROXY_SECRET", TrustedAddresses: []string{"192.0.2.0/28", "::1"},
	}}, quiet)
	expect.OK(t, err)
	const proxy, secret = "192.0.2.1:1", "X-Auditsift-Proxy-Secret"
	for name, each := range map[string]struct {
		peer   string
		header []string
		// want is for reading, writing and ingesting.
		want [3]int
	}{
		"a user":                  {proxy, []string{secret, "old", "User", "u", "Groups", "sre-interns"}, [3]int{200, 403, 403}},
		"a writer":                {"[::1]:1", []string{secret, "new", "User", "u", "Groups", "dev, sre"}, [3]int{200, 200, 403}},
		"with the proxy's token":  {proxy, []string{secret, "new", "User", "u", "Authorization", "Bearer other"}, [3]int{200, 403, 403}},
		"from another site":       {proxy, []string{secret, "new", "User", "u", "Groups", "sre", "Sec-Fetch-Site", "cross-site"}, [3]int{200, 403, 403}},
		"no user":                 {proxy, []string{secret, "new", "Groups", "sre"}, [3]int{401, 401, 401}},
		"two users":               {proxy, []string{secret, "new", "User", "u", "User", "v"}, [3]int{401, 401, 401}},
		"no secret":               {proxy, []string{"User", "u"}, [3]int{401, 401, 401}},
		"an address not the same": {"192.0.2.99:1", []string{secret, "new", "User", "u", "X-Forwarded-For", "192.0.2.1"}, [3]int{401, 401, 401}},
	} {
		var got [3]int
		for i, line := range []string{"GET /v1/mutes", "POST /v1/mutes", "POST /v1/ingest/a"} {
			got[i] = admit(auth.Policy{Keyring: keyring}, each.peer, line, each.header...)
		}
		expect.Equal(t, name, got, each.want)
	}
}

func TestAnOpenListenerRefusesAReboundName(t *testing.T) {
	for line, want := range map[string]int{
		"GET http://localhost:8080/": 200, "GET http://127.0.0.1:8080/": 200, "GET http://[::1]/": 200,
		"GET http://localhost.example/": 403, "POST http://intake.example/v1/ingest/a": 200,
	} {
		expect.Equal(t, line, admit(auth.Policy{}, "", line), want)
	}
	expect.Equal(t, "a page's write", admit(auth.Policy{}, "", "POST http://site.example/v1/ingest/a", "Origin", "http://site.example"), 403)
	expect.Equal(t, "when asked for", admit(auth.Policy{AllowUnauthenticated: true}, "", "GET http://site.example/"), 200)
}

func TestExposureNeedsCredentialsOrTheFlag(t *testing.T) {
	for _, address := range []string{":80", "0.0.0.0:80", "[::]:80", "192.0.2.1:80"} {
		expect.Contains(t, auth.Policy{}.CheckExposure("--listen", address, false, quiet), "--listen "+address, "--allow-unauthenticated")
		expect.OK(t, auth.Policy{}.CheckExposure("--listen", address, true, quiet))
		expect.OK(t, auth.Policy{AllowUnauthenticated: true}.CheckExposure("--listen", address, false, quiet))
	}
	expect.OK(t, auth.Policy{}.CheckExposure("--listen", "[::1]:80", false, quiet))
}

func TestTokensFollowTheirFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := write(t, filepath.Join(t.TempDir(), "r"), "old\r\n"), write(t, filepath.Join(t.TempDir(), "w"), "other")
		settings := config.Auth{Credentials: []config.Credential{{Name: "r", Role: config.RoleRead, TokenFile: reader}, {Name: "w", Role: config.RoleWrite, TokenFile: writer}}}
		keyring, err := auth.NewKeyring(settings, quiet)
		expect.OK(t, err)
		accepted := func() (tokens []string) {
			<-time.After(auth.ReloadInterval)
			return slices.DeleteFunc([]string{"", "old", "new", "other"}, func(token string) bool { _, known := keyring.Identify(token); return !known })
		}
		write(t, reader, "new\n\n old\n")
		expect.Equal(t, "during a rotation", accepted(), []string{"old", "new", "other"})
		write(t, reader, "new\nother")
		expect.Equal(t, "with a token in both", accepted(), []string{"new"})
		_, err = auth.NewKeyring(settings, quiet)
		expect.Contains(t, err, `credential "w": it has a token that "r" has too`)
		expect.OK(t, os.Remove(reader))
		expect.Equal(t, "with a file gone", accepted(), []string{"other"})
	})
}
