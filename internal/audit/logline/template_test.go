package logline_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/auditsift/auditsift/internal/audit/logline"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// A changed template would file every known problem again.
func TestTemplatesAreFrozen(t *testing.T) {
	for _, c := range []struct{ message, want string }{
		{"", ""},
		{"Starting the controller", "Starting the controller"},
		{"  trimmed  at its ends  ", "trimmed  at its ends"},
		{"the first line\nand no other", "the first line"},
		{"HostID: +aB3/cDEfGH+ijKLmn0pQRs/tuVWxyZ12+abCD==, denied", "HostID: *, denied"},
		{`the server says {"code":400,"message":"no bucket named b-1"}`, "the server says {no bucket named *}"},

		// Numbers, times and ids.
		{"retry 3 of 10 in 500ms", "retry * of * in *"},
		{"50% done", "*% done"},
		{"größe überschritten: 12", "größe überschritten: *"},
		{"uid 0f8e4c1a-93d7-4b5e-8a21-6c3d9e7f1b20 is gone", "uid * is gone"},
		{"x509: current time 2026-05-12T14:00:00Z is after 2026-05-01T00:00:00Z", "x509: current time * is after *"},
		{"next run on Tue May 12 14:00:00 UTC 2026", "next run on * UTC *"},

		// Addresses and paths.
		{"dial tcp 10.0.0.1:6443: i/o timeout", "dial tcp *: i/o timeout"},
		{"dial tcp [fd00:abcd::a]:6443: i/o timeout", "dial tcp *: i/o timeout"},
		{"dial tcp [::1]:6443: i/o timeout", "dial tcp *: i/o timeout"},
		{"read tcp 10.0.0.4:5133->10.0.1.9:6443: connection reset", "read tcp *->*: connection reset"},
		{"lookup db.shop.svc on 10.96.0.10:53: no such host", "lookup * on *: no such host"},
		{"Waited for 1.047s due to client-side throttling, request: GET:https://10.0.0.1:443/apis/apps/v1?timeout=32s", "Waited for * due to client-side throttling, request: *"},
		{"Get https://[fd02::1]:443/api/v1/pods?limit=500: EOF", "Get *: EOF"},
		{"open /etc/tls/tls.crt: no such file or directory", "open *: no such file or directory"},
		{"mail to alice@example.org bounced", "mail to * bounced"},

		// Names.
		{"error syncing shop/web: no quota", "error syncing *: no quota"},
		{"sync of web-blue failed", "sync of * failed"},
		{"namespace shop is terminating", "namespace * is terminating"},
		{"pod web failed", "pod * failed"},
		{"the namespace is terminating", "the namespace is terminating"},
		{"Pod failed to start", "Pod failed to start"},
		{`configmap "flags" not found`, "configmap * not found"},
		{`configmap \\\"flags\\\" not found`, "configmap * not found"},
		{"can't find 'flags', it isn't there", "can't find *, it isn't there"},
		{`status "the disk is full" for web-1`, `status "the disk is full" for *`},
		{`an open "quote`, `an open "quote`},

		// Lists, objects and fields.
		{"nodes [node-1] are not ready", "nodes [*] are not ready"},
		{"nodes [node-1, node-2, node-3] are not ready", "nodes [*] are not ready"},
		{`cannot apply {"spec":{"replicas":3}} to it`, "cannot apply * to it"},
		{`cannot apply {"spec":{"repl`, "cannot apply *"},
		{"synced kind=Bucket took=4ms ok=true", "synced kind=* took=* ok=*"},

		// Words that look like names, and say what the message is about.
		{`failed to list *v1.Pod: pods is forbidden: User "system:serviceaccount:shop:web" cannot list resource "pods" in API group ""`,
			"failed to list *v1.Pod: pods is forbidden: User * cannot list resource * in API group *"},
		{`Operation cannot be fulfilled on deployments.apps "web"`, "Operation cannot be fulfilled on deployments.apps *"},
		{"v1beta1 is deprecated", "v1beta1 is deprecated"},
		{"net/http: http2 gave a non-zero code on a read-only file", "net/http: http2 gave a non-zero code on a read-only file"},
	} {
		expect.Equal(t, c.message, logline.Template(c.message, ""), c.want)
	}
}

func TestTemplateTakesInTheError(t *testing.T) {
	template := logline.Template("Reconciler error", "bucket \"photos\" is 12% over its quota\nand more")
	expect.Equal(t, "template", template, "Reconciler error error=bucket * is *% over its quota")
	expect.Equal(t, "cause", logline.TemplateError(template), "bucket * is *% over its quota")
	expect.Equal(t, "cause with no error field", logline.TemplateError("it failed"), "it failed")
	expect.Equal(t, "literals", logline.Literals(template), []string{"Reconciler error", "over its quota", "bucket"})
}

func TestLongTemplateIsCutAtOnePlace(t *testing.T) {
	expect.Equal(t, "template", logline.Template(strings.Repeat("word ", 5000), ""), strings.Repeat("word ", 79)+"wo…")
	expect.Equal(t, "after a long name", logline.Template(strings.Repeat("a-", 300)+"a "+strings.Repeat("word ", 5000), ""), "* "+strings.Repeat("word ", 79)+"…")
	expect.Equal(t, "valid UTF-8", utf8.ValidString(logline.Template(strings.Repeat("ö", 5000), "\xff")), true)
}
