package decode

import (
	"strings"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestURLCredentialsAreRedactedInAnyCase(t *testing.T) {
	for _, name := range []string{"token", "access_token", "passWord", "client_secret", "signature", "X-Amz-Signature", "X-Goog-Signature"} {
		for _, spelled := range []string{name, strings.ToLower(name), strings.ToUpper(name)} {
			for _, before := range []string{"/x?", "/x?a=b==&", `/x?a=1\u0026`} {
				expect.Equal(t, "URL", redactURLs(before+spelled+"=hunter2&z=1"), before+spelled+"="+redacted+"&z=1")
			}
		}
	}
}

func TestOrdinaryURLsAreKeptWithoutAllocating(t *testing.T) {
	for _, uri := range []string{"", "=", "/api/v1/secrets/token", "/api/v1/pods?labelSelector=App%3DWeb&resourceVersion=7&TOKENS=2&watch="} {
		expect.Equal(t, "URL", redactURLs(uri), uri)
		expect.Equal(t, "the pattern runs on "+uri, mayHaveTokenParameter(uri), false)
		expect.Equal(t, "allocations for "+uri, testing.AllocsPerRun(100, func() { redactURLs(uri) }), 0)
	}
}
