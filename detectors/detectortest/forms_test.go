package detectortest_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/createconflict"
	"github.com/auditsift/auditsift/detectors/degraded"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/forbidden"
	"github.com/auditsift/auditsift/detectors/notfound"
	"github.com/auditsift/auditsift/detectors/reconcileerror"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

const (
	repeats = 40
	stamp   = "2026-05-12T14:00:00Z"
)

// each rewrites every line of a log, and joins the results.
func each(log, separator string, rewrite func(line string) string) string {
	var parts []string
	for line := range strings.SplitSeq(strings.TrimSpace(log), "\n") {
		parts = append(parts, rewrite(line))
	}
	return strings.Join(parts, separator)
}

// wrapped puts each line of a log, as a JSON string, in place of the format's %s.
func wrapped(log, separator, format string) string {
	return each(log, separator, func(line string) string {
		literal, _ := json.Marshal(line)
		return fmt.Sprintf(format, literal)
	})
}

func indented(content string) string {
	var pretty bytes.Buffer
	if err := json.Indent(&pretty, []byte(content), "", "  "); err != nil {
		panic(err)
	}
	return pretty.String()
}

func packed(content string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	fmt.Fprint(writer, content)
	writer.Close()
	return base64.StdEncoding.EncodeToString(buffer.Bytes())
}

func table(log string, separator rune, header string, cells func(line string) []string) string {
	var text strings.Builder
	writer := csv.NewWriter(&text)
	writer.Comma, writer.UseCRLF = separator, true
	rows := [][]string{strings.Split(header, ",")}
	for line := range strings.SplitSeq(strings.TrimSpace(log), "\n") {
		rows = append(rows, cells(line))
	}
	if err := writer.WriteAll(rows); err != nil {
		panic(err)
	}
	return text.String()
}

// field returns one of a record's fields: a string's content, or else its JSON.
func field(record, key string) string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(record), &fields); err != nil {
		panic(err)
	}
	return strings.Trim(string(fields[key]), `"`)
}

func subscription(log, stream string) string {
	return `{"messageType":"DATA_MESSAGE","owner":"1234","logGroup":"/aws/eks/shop/cluster","logStream":"` + stream + `","logEvents":[` +
		wrapped(log, ",", `{"id":"1","timestamp":1778594400000,"message":%s}`) + `]}`
}

func otlp(log, attributes string) string {
	return `{"resourceLogs":[{"resource":{"attributes":[` + attributes + `]},"scopeLogs":[{"scope":{},"logRecords":[` + wrapped(log, ",", `{"body":{"stringValue":%s}}`) + `]}]}]}`
}

// expectCount relies on Run to hold the reproduce command to the count.
func expectCount(t *testing.T, detector *detectors.Detector, files map[string]string) {
	t.Helper()
	logs := fstest.MapFS{}
	for name, content := range files {
		logs[name] = &fstest.MapFile{Data: []byte(content)}
	}
	expect.Equal(t, "count", detectortest.Run(t, detector, logs).One(t).Count, repeats)
}

// missingConfig is a loop of 404s, among requests of the same caller that are no part of it.
func missingConfig() string {
	call := synth.Call{User: "shop/web", Verb: "get", Resource: "configmaps", Namespace: "shop", Name: "flags", Code: 404}
	other := synth.Call{User: "shop/web", Verb: "update", Resource: "configmaps", Namespace: "shop", Name: "other", Request: `{"data":{"data":"abcd","note":""}}`}
	return new(synth.Log).Repeat(0, 30*time.Second, repeats, call).Repeat(time.Second, time.Minute, 3, other).String()
}

func TestAuditCommandsWorkOnEveryForm(t *testing.T) {
	log := missingConfig()
	const stream = "kube-apiserver-audit-1f"
	restamped := func(layout string, zone *time.Location) string {
		return regexp.MustCompile(`2026-[^"]+Z`).ReplaceAllStringFunc(log, func(stamp string) string {
			at, _ := time.Parse(time.RFC3339, stamp)
			return at.In(zone).Format(layout)
		})
	}
	firstHalf, secondHalf, _ := strings.Cut(strings.Replace(log, "\n", "\r", repeats/2), "\n")
	firstHalf = strings.ReplaceAll(firstHalf, "\r", "\n")
	events := `{"events":[` + wrapped(log, ",", `{"logStreamName":"`+stream+`","timestamp":1778594400000,"message":%s}`) + `]}`
	firehose := `{"requestId":"r","records":[{"data":"` + packed(subscription(firstHalf, stream)) + `"},{"data":"` + packed(subscription(secondHalf, stream)) + `"}]}`
	for name, content := range map[string]string{
		"EKS, filter-log-events":       indented(events),
		"EKS, on one line":             events,
		"EKS, exported to S3":          each(log, "\n", func(line string) string { return stamp + " " + line }),
		"EKS, subscription records":    subscription(firstHalf, stream) + subscription(secondHalf, stream),
		"EKS, get-query-results":       indented(`{"results":[` + wrapped(log, ",", `[{"field":"@ptr","value":"p"},{"field":"@message","value":%s}]`) + `]}`),
		"EKS, the console's JSON":      indented(`[` + each(log, ",", func(line string) string { return `{"@timestamp":"2026-05-12 14:00:00.000","@message":` + line + `}` }) + `]`),
		"Firehose request":             firehose,
		"Firehose request, indented":   indented(firehose),
		"Firehose backup":              `{"attemptsMade":4,"rawData":"` + packed(subscription(log, stream)) + `"}`,
		"Firehose backup beside a log": `{"attemptsMade":4,"rawData":"` + packed(subscription(secondHalf, stream)) + "\"}\n" + strings.ReplaceAll(firstHalf, `"kind":"Event",`, `"kind":"Event","requestObject":{"data":"abcd"},`),
		"AKS, storage account":         wrapped(log, "\n", `{"category":"kube-audit","time":"`+stamp+`","properties":{"log":%s}}`),
		"AKS, Event Hubs":              `{"records":[` + wrapped(log, ",", `{"category":"kube-audit","properties":{"log":%s}}`) + `]}`,
		"AKS, az monitor":              indented(`[` + wrapped(log, ",", `{"TimeGenerated":"`+stamp+`","log_s":%s}`) + `]`),
		"CSV, Logs Insights":           table(log, ',', "@timestamp,@message", func(line string) []string { return []string{stamp, line} }),
		"CSV, semicolons and a BOM":    "\uFEFF" + table(log, ';', "@message,@logStream", func(line string) []string { return []string{line, stream} }),
		"CSV, tabs and no quotes":      "@timestamp\t@message\n" + each(log, "\n", func(line string) string { return stamp + "\t" + line }),
		"CSV, more JSON in the row": table(log, ',', "Tags,log_s,AdditionalFields", func(line string) []string {
			return []string{`{"team":"shop"}`, line, `{"stream":"stdout"}`}
		}),
		"CSV, AKSAudit": table(log, ',', "AuditId,Stage,RequestUri,Verb,User,ObjectRef,ResponseStatus,StageReceivedTime", func(line string) (cells []string) {
			for key := range strings.FieldsSeq("auditID stage requestURI verb user objectRef responseStatus stageTimestamp") {
				cells = append(cells, field(line, key))
			}
			return cells
		}),
		"OTLP":           otlp(log, ""),
		"OTLP, indented": indented(otlp(log, "")),
		"Vector":         wrapped(log, "\n", `{"source_type":"file","message":%s}`),
		"CRI, split": each(log, "\n", func(line string) string {
			return stamp + " stdout P " + line[:150] + "\n" + stamp + " stderr F meanwhile\n" + stamp + " stdout F " + line[150:]
		}),
		"Docker, split": each(log, "\n", func(line string) string {
			return strings.Replace(wrapped(line[:150]+"\n"+line[150:]+"END", "\n", `{"log":%s,"stream":"stdout","time":"`+stamp+`"}`), "END", `\n`, 1)
		}),
		"indented records":       each(log, "\n", indented),
		"indented, BOM and CRLF": "\uFEFF" + strings.ReplaceAll(each(log, "\n", indented), "\n", "\r\n"),
		"indented, run together": each(log, "", indented),
		"indented EventList":     indented(`{"kind":"EventList","items":[` + each(log, ",", strings.TrimSpace) + `]}`),
		"an array":               `[` + each(log, ",", strings.TrimSpace) + `]`,
		"an array, a line each":  "[\n" + each(log, ",\n", strings.TrimSpace) + "\n]",
		"an array, flush left":   regexp.MustCompile(`(?m)^ +`).ReplaceAllString(indented(`[`+each(log, ",", strings.TrimSpace)+`]`), ""),
		"a code in quotes":       strings.ReplaceAll(log, `"code":404`, `"code":"404"`),
		"a code with a point":    strings.ReplaceAll(log, `"code":404`, `"code":404.0`),
		"a space for the T":      restamped("2006-01-02 15:04:05.000000", time.UTC),
		"an offset":              restamped("2006-01-02T15:04:05.000000-07:00", time.FixedZone("", 2*3600)),
		"an offset, no colon":    restamped("2006-01-02T15:04:05.000-0700", time.FixedZone("", -(3*3600+1800))),
		"a date with slashes":    restamped("2006/01/02 15:04:05 MST", time.UTC),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectCount(t, notfound.Detector, map[string]string{"export": content})
		})
	}
}

func TestAuditCommandsWorkOnCloudLogging(t *testing.T) {
	entries := func(method, resource, status string) string {
		log := new(synth.Log)
		for i := range repeats {
			offset := time.Duration(i) * 30 * time.Second
			log.Line(offset, fmt.Sprintf(`{"insertId":"%d","timestamp":%q,"protoPayload":{"serviceName":"k8s.io","methodName":"io.k8s.%s","resourceName":%q,`+
				`"authenticationInfo":{"principalEmail":"system:serviceaccount:shop:web"},"status":%s}}`, i, log.At(offset).Format(time.RFC3339), method, resource, status))
		}
		return log.String()
	}
	missing := entries("core.v1.configmaps.get", "core/v1/namespaces/shop/configmaps/flags", `{"code":5}`)
	pulled := each(missing, ",", func(line string) string {
		return `{"ackId":"a","message":{"data":"` + base64.StdEncoding.EncodeToString([]byte(line)) + `","messageId":"1"}}`
	})
	for name, c := range map[string]struct {
		detector *detectors.Detector
		content  string
	}{
		"a line each":      {notfound.Detector, missing},
		"gcloud logging":   {notfound.Detector, indented("[" + each(missing, ",", strings.TrimSpace) + "]")},
		"gcloud pubsub":    {notfound.Detector, indented("[" + pulled + "]")},
		"a create":         {createconflict.Detector, entries("apps.v1.deployments.create", "apps/v1/namespaces/shop/deployments/web", `{"code":10,"message":"already exists"}`)},
		"a subresource":    {forbidden.Detector, entries("core.v1.nodes.status.patch", "core/v1/nodes/a/status", `{"code":7}`)},
		"a namespace":      {forbidden.Detector, entries("core.v1.namespaces.get", "core/v1/namespaces/shop/namespaces/shop", `{"code":7}`)},
		"a list":           {forbidden.Detector, entries("core.v1.pods.list", "core/v1/pods", `{"code":7}`)},
		"no resource path": {forbidden.Detector, entries("get", "metrics", `{"code":7}`)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectCount(t, c.detector, map[string]string{"entries.json": c.content})
		})
	}
}

func TestLogCommandsWorkOnEveryForm(t *testing.T) {
	written := new(synth.Log)
	for i := range repeats {
		offset := time.Duration(i) * time.Minute
		written.Klog(offset, "controller.go:329", `"Reconciler error" err="the bucket's quota & size are used up" controller="bucket" key="shop/photos"`)
		written.Klog(offset+time.Second, "cache.go:12", "Refreshed the cache")
	}
	log := strings.ReplaceAll(written.String(), " I0512 ", " E0512 ")
	const (
		pod        = "web-7d9c6b5f4d-x2x9k"
		fluentBit  = `{"log":%s,"kubernetes":{"namespace_name":"shop","pod_name":"` + pod + `","container_name":"manager"}}`
		attributes = `{"key":"k8s.namespace.name","value":{"stringValue":"shop"}},{"key":"k8s.pod.name","value":{"stringValue":"` + pod + `"}}`
		gke        = `{"logName":"stderr","resource":{"type":"k8s_container","labels":{"namespace_name":"shop","pod_name":"` + pod + `"}},"textPayload":%s}`
		stream     = "kube-controller-manager-0123456789abcdef0123456789abcdef"
	)
	for name, files := range map[string]map[string]string{
		"Docker":                   {"web.log": wrapped(log, "\n", `{"log":%s,"stream":"stderr","time":"`+stamp+`","tag":"t"}`)},
		"Fluent Bit, a line each":  {"x": wrapped(log, "\n", fluentBit)},
		"Fluent Bit, an array":     {"x": "[" + wrapped(log, ",", fluentBit) + "]"},
		"Fluent Bit, run together": {"x": wrapped(log, "", fluentBit)},
		"Fluent Bit, for NATS":     {"x": "[" + wrapped(log, ",", "[1778594400.5,"+fluentBit+"]") + "]"},
		"Vector":                   {"x": wrapped(log, "\n", `{"message":%s,"source_type":"kubernetes_logs","kubernetes":{"pod_namespace":"shop","pod_name":"`+pod+`"}}`)},
		"OTLP":                     {"x": otlp(log, attributes)},
		"OTLP, indented":           {"x": indented(otlp(log, attributes))},
		"OTLP beside an audit log": {"x": otlp(log, attributes), "audit.log": missingConfig()},
		"GKE":                      {"x": indented("[" + wrapped(log, ",", gke) + "]")},
		"AKS":                      {"x": `{"records":[` + wrapped(log, ",", `{"category":"kube-controller-manager","properties":{"log":%s}}`) + `]}`},
		"Firehose backup":          {"x": `{"attemptsMade":4,"rawData":"` + packed(subscription(log, stream)) + `"}`},
		"EKS, run together":        {"x": each(log, "", func(line string) string { return subscription(line, stream) })},
		"CSV":                      {"x": table(log, ',', "@message,@logStream", func(line string) []string { return []string{line, stream} })},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expectCount(t, reconcileerror.Detector, files)
		})
	}
}

func TestCommandFindsALineByItsEnvelopesTime(t *testing.T) {
	const line = `Status for clusteroperator/dns changed: Degraded changed from False to True ("Get \"https://172.30.0.1:443/api/v1/nodes\": dial tcp 172.30.0.1:443: connect: connection refused")`
	records := "[" + wrapped("Starting\n"+line+"\nSynced", ",", `{"date":1778594400.250000,"log":%s,"kubernetes":{"pod_name":"dns-0"}}`) + "]"
	expect.Equal(t, "count", detectortest.Run(t, degraded.Detector, fstest.MapFS{"x": {Data: []byte(records)}}).One(t).Count, 1)
}

func TestFindingsHaveTheLabelsThatTheLogsGive(t *testing.T) {
	logs := fstest.MapFS{"x": {Data: []byte(subscription(missingConfig(), "kube-apiserver-audit-1f"))}}
	expect.Equal(t, "labels", detectortest.Run(t, notfound.Detector, logs).One(t).Labels, map[string]string{"distribution": "eks", "platform": "aws"})
}
