package ingest_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const aksResource = "/subscriptions/1/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/shop"

// csvExports returns the rows of each export of an audit log, with the header first.
func csvExports(t *testing.T, plain string) map[string][][]string {
	exports := map[string][][]string{
		"Logs Insights": {{"@timestamp", "@message", "@logStream", "@log"}},
		"Log Analytics": {{"TimeGenerated [UTC]", "ResourceId", "Category", "log_s"}},
		"AKSAudit": {strings.Fields("_ResourceId Level AuditId Stage RequestUri Verb User SourceIps UserAgent ObjectRef ResponseStatus " +
			"RequestReceivedTime StageReceivedTime Annotations RequestObject")},
	}
	for _, line := range lines(plain) {
		var record map[string]json.RawMessage
		expect.OK(t, json.Unmarshal([]byte(line), &record))
		row := []string{aksResource}
		for key := range strings.FieldsSeq("level auditID stage requestURI verb user sourceIPs userAgent objectRef responseStatus requestReceivedTimestamp stageTimestamp annotations requestObject") {
			row = append(row, strings.Trim(string(record[key]), `"`))
		}
		exports["AKSAudit"] = append(exports["AKSAudit"], row)
		exports["Logs Insights"] = append(exports["Logs Insights"], []string{"2026-05-12 14:00:00.000", line, "kube-apiserver-audit-1f", "1234:/aws/eks/shop/cluster"})
		exports["Log Analytics"] = append(exports["Log Analytics"], []string{"5/12/2026, 2:00:00.000 PM", aksResource, "kube-audit", line})
	}
	return exports
}

func inCSV(t *testing.T, separator rune, rows [][]string) string {
	t.Helper()
	var text strings.Builder
	writer := csv.NewWriter(&text)
	writer.Comma = separator
	expect.OK(t, writer.WriteAll(rows))
	return text.String()
}

func TestCSVExportsAsPeopleSaveThem(t *testing.T) {
	plain := sample(3)
	want := playText(t, plain).placeless()
	for export, rows := range csvExports(t, plain) {
		commas := inCSV(t, ',', rows)
		header, body, _ := strings.Cut(commas, "\n")
		for saved, content := range map[string]string{
			"as exported":             commas,
			"semicolons":              inCSV(t, ';', rows),
			"tabs":                    inCSV(t, '\t', rows),
			"Excel's hint":            "sep=;\n" + inCSV(t, ';', rows),
			"BOM and CRLF":            "\uFEFF" + strings.ReplaceAll(commas, "\n", "\r\n"),
			"a title":                 "Audit log of shop,,\nExported on Tuesday\n\n" + commas,
			"a query as title":        "AKSAudit | where Verb == 'get'\n" + commas,
			"empty rows":              strings.ReplaceAll(commas, "\n", "\n,,,\n\n"),
			"capitals":                strings.ToUpper(header) + "\n" + body,
			"a quoted header":         `"` + strings.ReplaceAll(header, ",", `","`) + "\"\n" + body,
			"a spaced header":         strings.ReplaceAll(header, ",", ", ") + "\n" + body,
			"spaces after separators": strings.ReplaceAll(inCSV(t, ';', rows), ";", "; "),
			"a header in words":       strings.NewReplacer("Id", " Id", "Uri", " Uri", "Time", " Time").Replace(header) + "\n" + body,
			"two exports":             commas + commas,
			"two with a BOM":          "\uFEFF" + commas + "\uFEFF" + commas,
			"no last line end":        strings.TrimSpace(commas),
			"an unnamed column":       eachLine(commas, func(line string) string { return "," + line }),
		} {
			t.Run(export+", "+saved, func(t *testing.T) {
				got := playFiles(t, map[string]string{"export.csv": content})
				delete(got.input.Skipped, "duplicate")
				expect.Equal(t, "skipped", got.input.Skipped, nil)
				expect.Equal(t, "events", got.placeless(), want)
				expect.Contains(t, got.clusters["shop"], "3 map[distribution:")
			})
		}
	}
}

func TestCSVRowKeepsItsLineNumber(t *testing.T) {
	got := playText(t, "A title\n"+inCSV(t, ',', csvExports(t, sample(2))["Logs Insights"]))
	expect.Equal(t, "lines", []int64{got.events[0].Line, got.events[1].Line}, []int64{3, 4})
}

func TestDatesInCells(t *testing.T) {
	auditRow := func(date string) string {
		return inCSV(t, ',', [][]string{{"TimeGenerated", "AuditId", "Verb", "RequestUri"}, {date, "a", "get", "/healthz"}})
	}
	logRow := func(date string) string {
		return inCSV(t, ',', [][]string{{"TimeGenerated", "LogMessage"}, {date, "it failed"}})
	}
	for date, want := range map[string]string{
		"2026-05-12T14:00:01.5000000Z": "2026-05-12 14:00:01.5",
		"2026-05-12 14:00:01":          "2026-05-12 14:00:01",
		"2026/05/12 14:00:01":          "2026-05-12 14:00:01",
		"2026-05-12 16:00:01+02:00":    "2026-05-12 14:00:01",
		"5/12/2026, 2:00:01.500 PM":    "2026-05-12 14:00:01.5",
		"5/12/2026, 12:00:01\u202fAM":  "2026-05-12 00:00:01",
		"12.05.2026, 14:00:01,500":     "2026-05-12 14:00:01.5",
		"13/05/2026 14:00:01":          "2026-05-13 14:00:01",
		"05/13/2026 14:00:01":          "2026-05-13 14:00:01",
		"05/05/2026 14:00:01":          "2026-05-05 14:00:01",
		"5/13/2026 14:00":              "2026-05-13 14:00:00",
		"2026-05-12 14:00":             "2026-05-12 14:00:00",
		"May 12, 2026 2:00:01 PM":      "2026-05-12 14:00:01",
		"12 May 2026 14:00:01":         "2026-05-12 14:00:01",
		"5/13/26 2:00 PM":              "2026-05-13 14:00:00",
		"1778594401500":                "2026-05-12 14:00:01.5",
	} {
		for _, content := range []string{auditRow(date), logRow(date)} {
			events, err := tryToPlay(t, strings.NewReader(content))
			if err != nil {
				t.Errorf("%s: %v", date, err)
				continue
			}
			expect.Equal(t, content, timeOf(events[0]), want)
		}
	}
	for _, content := range []string{auditRow("05/12/2026 14:00:01"), logRow("05/12/2026 14:00:01")} {
		_, err := tryToPlay(t, strings.NewReader(content))
		expect.Contains(t, err, "ambiguous-date", "day and month could be either way round", "stdin:2")
	}
	// A line that has a time of its own needs none from its row.
	dated := inCSV(t, ',', [][]string{{"TimeGenerated", "log_s"}, {"05/12/2026 14:00:01", lines(sample(1))[0]}, {"05/12/2026 14:00:01", "2026-05-12T14:00:01Z it failed"}})
	expect.Equal(t, "input", playText(t, dated).input, &auditsiftv1.Input{Events: 1, Requests: 1, LogLines: 1})
}

func TestFirehoseBackup(t *testing.T) {
	backup := func(content string) string {
		return `{"attemptsMade":4,"arrivalTimestamp":1778594400000,"errorCode":"HttpEndpoint.ResponseTimeout","errorMessage":"No answer.","rawData":"` + content + `"}` + "\r\n"
	}
	plain := sample(3)
	got := playText(t, backup(inBase64(gzipped(controlMessage)))+backup(inBase64(gzipped(subscriptionRecord("shop", plain))))+backup("not base64"))
	expect.Equal(t, "events", got.placeless(), playText(t, plain).placeless())
	expect.Equal(t, "clusters", got.clusters, map[string]string{"shop": "3 map[distribution:eks platform:aws]"})
	expect.Equal(t, "skipped", got.input.Skipped, map[string]int64{"malformed": 1})
}

func TestRecordCutByCloudWatchIsNamed(t *testing.T) {
	good := lines(sample(2))
	long := strings.Replace(good[1], `"requestReceived`, `"requestObject":{"note":"`+strings.Repeat("a ", 150<<10)+`"},"requestReceived`, 1)
	for name, c := range map[string]struct {
		pieces string
		count  int64
	}{
		"marked":        {long[:900] + "[Truncated...]", 1},
		"in two pieces": {long[:256<<10] + "\n" + long[256<<10:], 2},
	} {
		log := good[0] + "\n" + c.pieces
		rows := [][]string{{"@message", "@logStream"}}
		for _, line := range lines(log) {
			rows = append(rows, []string{line, "kube-apiserver-audit-1f"})
		}
		for form, content := range map[string]string{
			"a subscription": subscriptionRecord("shop", log),
			"the API": `{"events":[` + joined(log, ",", func(line string) string {
				return `{"logStreamName":"kube-apiserver-audit-1f","message":` + quoted(line) + `}`
			}) + `]}`,
			"CSV": inCSV(t, ',', rows),
		} {
			got := playText(t, content)
			expect.Equal(t, name+" in "+form, got.input, &auditsiftv1.Input{Events: 1, Requests: 1, Skipped: map[string]int64{"cut-by-cloudwatch": c.count}})
			expect.Contains(t, got.notes, "CloudWatch Logs cut an audit record")
		}
	}
}

func TestRespelledAuditEvents(t *testing.T) {
	plain := sample(3)
	restamped := func(spell func(time.Time) string) string {
		return regexp.MustCompile(`"2026-[^"]+Z"`).ReplaceAllStringFunc(plain, func(stamp string) string {
			at, err := time.Parse(`"`+time.RFC3339+`"`, stamp)
			expect.OK(t, err)
			return spell(at)
		})
	}
	inLayout := func(layout string, offset int) string {
		return restamped(func(at time.Time) string { return quoted(at.In(time.FixedZone("UTC", offset)).Format(layout)) })
	}
	want := playText(t, plain).placeless()
	for name, content := range map[string]string{
		"a code in quotes":    strings.ReplaceAll(plain, `"code":404`, `"code":"404"`),
		"a code with a point": strings.ReplaceAll(plain, `"code":404`, `"code":404.0`),
		"a space for the T":   inLayout("2006-01-02 15:04:05.000000Z", 0),
		"no zone":             inLayout("2006-01-02 15:04:05.000", 0),
		"BigQuery's":          inLayout("2006-01-02 15:04:05.000000 MST", 0),
		"PostgreSQL's":        inLayout("2006-01-02 15:04:05.999999-07", 3600),
		"an offset":           inLayout("2006-01-02T15:04:05.000000-07:00", 7200),
		"an offset, no colon": inLayout("2006-01-02T15:04:05.000000-0700", -12600),
		"milliseconds":        restamped(func(at time.Time) string { return fmt.Sprint(at.UnixMilli()) }),
	} {
		expect.Equal(t, name, playText(t, content).placeless(), want)
		expect.Equal(t, name+", in a list", playText(t, eventList(content)).placeless(), want)
		both := play(t, ingest.Options{}, folderWith(t, map[string]string{"a": plain, "b": content}))
		expect.Equal(t, name+", beside the original", both.input.Requests, 3)
	}
}
