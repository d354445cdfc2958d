package dashboard_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/dashboard"
)

// hostile would be markup to a browser, Slack, Jira, a shell or a template.
const hostile = `"><script>alert(1)</script><!--<img src=x onerror=alert(1)> <!channel> {noformat} $(x) {{.}} &amp;`

func TestServedPageHasAStrictPolicy(t *testing.T) {
	response := httptest.NewRecorder()
	dashboard.Routes()["GET /{$}"](response, httptest.NewRequest(http.MethodGet, "/", nil))
	expect.Equal(t, "status", response.Code, http.StatusOK)
	policy := response.Header().Get("Content-Security-Policy")
	expect.Contains(t, policy, "default-src 'none'", "script-src 'sha256-", "connect-src 'self'", "frame-ancestors 'none'")
	expect.Lacks(t, policy, "unsafe", "*")
}

func TestScanCannotEndItsScriptElement(t *testing.T) {
	findings := []*auditsiftv1.Finding{{Fingerprint: "f", Title: hostile}}
	var file strings.Builder
	expect.OK(t, dashboard.WriteScan(&file, report.Scan{Problems: problem.ByFingerprint(findings), Input: new(auditsiftv1.Input), Notes: []string{hostile}}))
	expect.Contains(t, file.String(), "connect-src 'none'")
	expect.Lacks(t, file.String(), "<!--")
	expect.Equal(t, "ends of scripts", strings.Count(file.String(), "</script"), 2)

	var scan struct {
		Findings map[string][]struct{ Title string }
		Input    struct{ Notes []string }
	}
	expect.OK(t, json.Unmarshal([]byte(regexp.MustCompile(`id="scan">([^<]*)</script>`).FindStringSubmatch(file.String())[1]), &scan))
	expect.Equal(t, "title and note", []string{scan.Findings["f"][0].Title, scan.Input.Notes[0]}, []string{hostile, hostile})
}
