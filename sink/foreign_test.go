package sink_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire/client"
)

// sound is a finding that has all that it needs, and more fields.
func sound(fields string) string {
	return `{"component":"x","severity":"warning","title":"t",` + fields + "}"
}

func repeated(item string, count int) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func TestMalformedFindingsAreCountedAndStopNothing(t *testing.T) {
	f := start(t)
	payloads := []string{
		"", "null", "[]", `"text"`, "not JSON", "\x00\xff", `{"component":"x"`, sound(`"count":1`) + "{}", strings.Repeat("[", 500_000),
		sound(`"unknown":` + strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000)),
		"{}", `{"state":"withdrawn"}`, `{"component":"x","title":"t"}`, `{"component":"x","severity":"warning"}`,
		`{"component":7,"severity":"warning","title":"t"}`, `{"component":"x","severity":"WARNING","title":"t"}`,
		`{"component":"x","severity":"warning","title":" \n "}`,
		`{"component":"` + strings.Repeat("x", 900_000) + `","severity":"warning","title":"t"}`,
		`{"component":"x","state":"withdrawn","revision":-1}`,
	}
	for _, fields := range []string{
		`"title":"twice"`, `"state":"open"`, `"actual":"\ud800"`, "\"actual\":\"\xff\"", "\"actual\":\"\n\"",
		`"count":"many"`, `"count":1.5`, `"count":1e30`, `"count":true`, `"targets":{}`, `"labels":{"a":1}`, `"labels":[]`,
		`"count":-1`, `"count":9223372036854775807`, `"revision":-1`, `"unlistedTargets":-1`, `"unlistedCount":-1`,
		`"targets":[{"count":-1}]`, `"timeline":[{"count":-1}]`, `"timeline":[{"seconds":-60}]`,
		`"waste":{"requestsPerDay":-1}`, `"waste":{"share":50}`, `"waste":{"share":"NaN"}`,
		`"firstSeen":"yesterday"`, `"firstSeen":1778594400`, `"lastSeen":"2026-05-12 14:00:00"`, `"lastSeen":"2026-02-30T00:00:00Z"`,
		`"lastSeen":"+010000-01-01T00:00:00Z"`, `"firstSeen":"0001-01-01T00:00:00Z"`, `"evidence":[{"time":""}]`,
		`"firstSeen":"2026-05-12T14:00:01Z","lastSeen":"2026-05-12T14:00:00Z"`,
		`"targets":[null]`, `"evidence":[null]`, `"timeline":[null]`, `"explains":[null]`, `"labels":{"a":null}`,
		`"targets":` + repeated("{}", 101), `"evidence":` + repeated("{}", 300_000),
		// JSON spells this character out in twice the bytes, which no longer fit the store.
		`"actual":"` + strings.Repeat("\u2028", int(f.broker.Bus.Conn.MaxPayload()/4)) + `"`,
	} {
		payloads = append(payloads, sound(fields))
	}
	for i, payload := range payloads {
		f.publishRaw("a", fmt.Sprint("case-", i), payload)
	}
	subjects := []string{"Unescaped.d", "_zz.d", "_61.d", "_00.d", "_ff.d", strings.Repeat("a", 254) + ".d", "a.My_Detector", "a." + strings.Repeat("d", 64)}
	for _, tokens := range subjects {
		_, err := f.broker.Bus.JetStream.Publish(t.Context(), "auditsift.findings."+tokens, []byte(sound(`"count":1`)))
		expect.OK(t, err)
	}
	f.publishRaw("a", "last", sound(`"count":1`))
	f.awaitMention(`"detector":"last"`)

	var taken []string
	for _, problem := range f.problems() {
		taken = append(taken, problem.Detector)
	}
	expect.Equal(t, "taken", taken, []string{"last"})
	expect.Equal(t, "malformed", int(f.Counter("auditsift_tracker_malformed_findings_total")), len(payloads)+len(subjects))
}

func TestOddFindingsAreShownAndFiled(t *testing.T) {
	eachEdition(t, func(t *testing.T, jira *fake.Jira) {
		slack := fake.NewSlack(t)
		f := start(t, bugs(jira), config.Sink{Name: "chat", Slack: slack.Bot})
		huge, controls := `"`+strings.Repeat("é", 70_000)+`"`, `"a\u0000\u001b[2J\r\n\u009b\u202e"`
		everywhere := func(text string) string {
			return fmt.Sprintf(`"title":%[1]s,"unit":%[1]s,"actual":%[1]s,"reproduce":%[1]s,"labels":{"ok":"kept","no key":"v","big":%[1]s},"evidence":[{"text":%[1]s}]}`, text)
		}
		odd := map[string]string{
			"bare":     sound(`"fromALaterRelease":{"a":[null]},"count":null,"firstSeen":null,"targets":null`),
			"hollow":   sound(`"targets":[{}],"evidence":[{}],"timeline":[{}],"explains":[{}],"reproduce":" ","count":"7","last_seen":"2026-05-12T16:00:00+02:00"`),
			"huge":     `{"component":"x","severity":"warning",` + everywhere(huge),
			"long-fix": sound(`"fix":"Apply:\n` + strings.Repeat(`\n  `+strings.Repeat("<", 100), 200) + `"`),
			"controls": `{"component":` + controls + `,"severity":"warning",` + everywhere(controls),
		}
		for detector, payload := range odd {
			f.publishRaw("a", detector, payload)
		}
		f.awaitDelivered(2 * len(odd))
		expect.Equal(t, "tickets and messages", []int{len(jira.Tickets()), len(slack.Messages())}, []int{len(odd), len(odd)})

		text := new(report.Text)
		text.Problems(f.problems())
		for _, problem := range f.problems() {
			findings, err := client.Server(f.URL).Findings(t.Context(), client.Filter{Problem: problem.Id})
			expect.OK(t, err)
			text.Problem(problem, findings)
			if problem.Detector == "huge" {
				expect.Equal(t, "labels", slices.Collect(maps.Keys(findings[0].Labels)), []string{"ok"})
				expect.Equal(t, "the problem is brief", len(problem.Title+problem.Unit) < 2000, true)
			}
		}
		var shown strings.Builder
		expect.OK(t, text.Flush(&shown))
		expect.Contains(t, shown.String(), `a\x00\x1b[2J\r\n\u009b\u202e`, "7 requests", "2026-05-12 14:00:00 UTC")
		unsafe := strings.IndexFunc(shown.String(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
		expect.Equal(t, "index of a control character", unsafe, -1)
	})
}
