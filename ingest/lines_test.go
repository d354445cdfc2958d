package ingest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const podLogPath = "namespaces/shop/pods/web-7d9c6b5f4d-x2x9k/app/app/logs/current.log"

func playFiles(t *testing.T, files map[string]string) played {
	t.Helper()
	return play(t, ingest.Options{}, folderWith(t, files))
}

// logLines words each event that is no audit record.
func (p played) logLines(word func(*auditsiftv1.Event) string) (words []string) {
	for _, event := range p.events {
		if event.Log != nil {
			words = append(words, word(event))
		}
	}
	return words
}

func messageOf(event *auditsiftv1.Event) string { return event.Log.Message }

func timeOf(event *auditsiftv1.Event) string {
	return time.UnixMicro(event.TimeMicros).UTC().Format("2006-01-02 15:04:05.999999")
}

func levelOf(event *auditsiftv1.Event) string {
	return strings.TrimPrefix(event.Log.Level.String(), "LOG_LEVEL_")
}

func TestXZ(t *testing.T) {
	for name, component := range map[string]string{"one-line.xz": "one-line", "one-pod.tar.xz": "shop/web"} {
		got := play(t, ingest.Options{}, filepath.Join("testdata", name))
		expect.Equal(t, "messages", got.logLines(messageOf), []string{"from xz"})
		expect.Equal(t, "component", got.events[0].Log.Component, component)

		packed, err := os.ReadFile(filepath.Join("testdata", name))
		expect.OK(t, err)
		half := len(packed) / 2
		for _, damaged := range []string{string(packed[:half]), string(packed[:half]) + "????" + string(packed[half+4:])} {
			folder := folderWith(t, map[string]string{name: damaged, "audit.log": sample(1)})
			_, err = ingest.Read(t.Context(), []string{filepath.Join(folder, name)}, ingest.Options{})
			expect.Contains(t, err, "cannot read", name)
			expect.Contains(t, play(t, ingest.Options{}, folder).notes, "cannot read all of", name)
		}
	}
}

func TestLogFormats(t *testing.T) {
	for _, c := range []struct{ name, line, want string }{
		{"capnslog", "2026-05-12 14:00:01.500000 E | op-cluster: it failed", "ERROR op-cluster: it failed"},
		{"logback", "2026-05-12 14:00:01.500 [main] INFO  a.Job - 0 failed", "INFO [main] INFO  a.Job - 0 failed"},
		{"Envoy", "2026-05-12T14:00:01.5Z [15][debug][connection] failure reason: none", "DEBUG [15][debug][connection] failure reason: none"},
		{"pino", `{"level":40,"time":1778594401500,"msg":"it is slow"}`, "WARNING it is slow"},
		{"capnslog's notice", "2026-05-12 14:00:01.500000 N | etcdmain: ready", "INFO etcdmain: ready"},
		{"zap, epoch", "1778594401.5\tERROR\tcontrollers.Bucket\tit failed\t{\"error\": \"no quota\"}", "ERROR it failed error=no quota"},
		{"zap, exponent", "1.7785944015e+09\tINFO\tsetup\tstarting manager", "INFO starting manager"},
		{"zap, with a caller", "1.7785944015e+09\twarn\tmain\tcmd/main.go:12\tit is slow", "WARNING it is slow"},
		{"zap, verbose", "2026-05-12T14:00:01.5Z\tLEVEL(-2)\tevents\tlooked again", "DEBUG looked again"},
		{"zap, +0000", "2026-05-12T14:00:01.500+0000\tERROR\tit failed", "ERROR it failed"},
		{"zap, +0200", "2026-05-12T16:00:01.500+0200\tERROR\tit failed", "ERROR it failed"},
		{"JSON, +0000", `{"level":"error","ts":"2026-05-12T14:00:01.500+0000","msg":"it failed"}`, "ERROR it failed"},
		{"logfmt, +0000", `time="2026-05-12T14:00:01.5+0000" level=warning msg="it is slow"`, "WARNING it is slow"},
		{"a space and +0000", "2026-05-12 14:00:01.5 +0000 [warn]: it is slow", "WARNING it is slow"},
		{"Go's time, +0000 UTC", "2026-05-12 14:00:01.5 +0000 UTC ERROR it failed", "ERROR it failed"},
		{"a thread's number", "2026-05-12 14:00:01.5 ERROR worker[3]: it failed", "ERROR worker[3]: it failed"},
		{"Python", "2026-05-12 14:00:01,500 ERROR it failed", "ERROR it failed"},
		{"Go's logger", "2026/05/12 14:00:01.500000 it failed", "UNSPECIFIED it failed"},
		{"klog's JSON, an error", `{"ts":1778594401500.0,"caller":"a/b.go:1","msg":"it failed","err":"no quota"}`, "ERROR it failed err=no quota"},
		{"klog's JSON", `{"ts":1778594401500.0,"caller":"a/b.go:1","msg":"all is well\n","v":0}`, "INFO all is well"},
		{"klog inside JSON", `{"level":"info","ts":"2026-05-12T14:00:01Z","msg":"E0512 14:00:01.500000       1 a.go:1] it failed\n"}`, "ERROR it failed"},
		{"klog inside JSON, no time", `{"message":"W0512 14:00:01.500000       1 a.go:1] it is slow"}`, "WARNING it is slow"},
	} {
		for _, path := range []string{"operator.log", podLogPath} {
			// The audit record gives klog its year.
			got := playFiles(t, map[string]string{"audit.log": sample(1), path: c.line + "\n"})
			words := got.logLines(func(event *auditsiftv1.Event) string {
				return timeOf(event) + " " + levelOf(event) + " " + messageOf(event)
			})
			expect.Equal(t, c.name+" in "+path, words, []string{"2026-05-12 14:00:01.5 " + c.want})
		}
	}
}

func TestJournalctlsShortForms(t *testing.T) {
	for form, c := range map[string]struct{ stamp, plainTime string }{
		"short":             {"May 12 14:00:01", "2026-05-12 14:00:01"},
		"short-precise":     {"May 12 14:00:01.500000", "2026-05-12 14:00:01.5"},
		"short-iso":         {"2026-05-12T16:00:01+0200", "2026-05-12 14:00:01"},
		"short-iso-precise": {"2026-05-12T14:00:01.500000+00:00", "2026-05-12 14:00:01.5"},
		"short-full":        {"Tue 2026-05-12 14:00:01 UTC", "2026-05-12 14:00:01"},
		"short-unix":        {"1778594401.500000", "2026-05-12 14:00:01.5"},
	} {
		journal := "-- Logs begin at Tue 2026-05-12 13:00:00 UTC. --\n" +
			c.stamp + " node-a.example.org kubenswrapper[812]: E0512 14:00:01.500000     812 pod.go:9] it failed\n" +
			c.stamp + " node-a.example.org systemd[1]: Started a unit.\n"
		got := playFiles(t, map[string]string{"audit.log": sample(1), "journal.txt": journal})
		byProgram := map[string]string{}
		for _, event := range got.events[1:] {
			byProgram[event.Log.Component] = fmt.Sprint(timeOf(event), " ", event.Log.Node, " ", levelOf(event), " ", messageOf(event))
		}
		expect.Equal(t, form, byProgram, map[string]string{
			"kubelet": "2026-05-12 14:00:01.5 node-a.example.org ERROR it failed",
			"systemd": c.plainTime + " node-a.example.org UNSPECIFIED Started a unit.",
		})
		expect.Equal(t, form+" skipped", got.input.Skipped, nil)
	}
	for form, header := range map[string]string{
		"short-monotonic": "[  812.000417] node-a kubelet[812]: ",
		"short-delta":     "[  812.000417 <    0.000112 >] node-a kubelet[812]: ",
		"with-unit":       "Tue 2026-05-12 14:00:01 UTC node-a kubelet.service[812]: ",
		"--no-hostname":   "May 12 14:00:01 kubelet[812]: ",
	} {
		got := playFiles(t, map[string]string{"audit.log": sample(1), "journal.txt": header + "E0512 14:00:01.500000     812 pod.go:9] it failed\n"})
		words := got.logLines(func(event *auditsiftv1.Event) string {
			return timeOf(event) + " " + event.Log.Component + " " + messageOf(event)
		})
		expect.Equal(t, form, words, []string{"2026-05-12 14:00:01.5 kubelet it failed"})
	}
}

func TestTraceBelongsToItsEntry(t *testing.T) {
	const (
		header = "E0512 14:00:01.000000       1 a.go:1] "
		dump   = "goroutine 7 [running]:\nexample.org/op/pkg.(*Loop).run(0xc000012345, {0x1, 0x2})\n\t/src/pkg/loop.go:41 +0x1d\n" +
			"panic({0x17a, 0x28})\n\t/go/src/runtime/panic.go:770 +0x132\ncreated by main.main in goroutine 1\n\t/src/main.go:9 +0x25"
	)
	for name, c := range map[string]struct{ entry, level, template string }{
		"zap": {
			"2026-05-12T14:00:01.000Z\tERROR\tit failed\nexample.org/op/pkg.(*Loop).run\n\t/src/pkg/loop.go:41\nmain.main\n\t/src/main.go:9", "ERROR", "it failed",
		},
		"a goroutine dump":  {header + "it is stuck\n" + dump + "\n\n" + strings.Replace(dump, "7 [running]", "8 [select, 2 minutes]", 1), "ERROR", "it is stuck"},
		"a bare panic":      {"panic: assignment to entry in nil map\n\n" + dump, "FATAL", "panic: assignment to entry in nil map"},
		"a signal":          {"panic: runtime error: nil pointer\n[signal SIGSEGV: segmentation violation code=0x1]\n\n" + dump, "FATAL", "panic: runtime error: nil pointer"},
		"a fatal error":     {"fatal error: concurrent map writes\n\n" + dump, "FATAL", "fatal error: concurrent map writes"},
		"logged and raised": {header + "Observed a panic: boom\n" + dump + "\npanic: boom [recovered]\n\tpanic: boom\n\n" + dump, "FATAL", "Observed a panic: boom"},
		"Java": {
			"2026-05-12 14:00:01 ERROR it failed\njava.lang.IllegalStateException: no quota\n\tat org.example.Loop.run(Loop.java:41)\nCaused by: java.io.IOException: closed\n\tat org.example.Main.main(Main.java:9)", "ERROR", "it failed",
		},
		"Python": {
			"2026-05-12 14:00:01,000 ERROR it failed\nTraceback (most recent call last):\n  File \"loop.py\", line 41, in run\n    sync()\nValueError: no quota", "ERROR", "it failed",
		},
	} {
		log := "I0512 14:00:00.000000       1 a.go:1] before\n" + c.entry + "\nI0512 14:00:02.000000       1 a.go:1] after\n"
		number := 0
		stamped := func(format string) string {
			return eachLine(log, func(line string) string {
				number++
				at := fmt.Sprintf("2026-05-12T14:00:00.%06d001Z", number)
				return strings.NewReplacer("TIME", at, "QUOTED", quoted(line+"\n"), "LINE", line).Replace(format)
			})
		}
		for form, content := range map[string]string{
			"as written": log, "CRI": stamped("TIME stderr F LINE"), "kubectl": stamped("TIME LINE"), "Docker": stamped(`{"log":QUOTED,"stream":"stderr","time":"TIME"}`),
		} {
			t.Run(name+", "+form, func(t *testing.T) {
				got := playFiles(t, map[string]string{"audit.log": sample(1), podLogPath: content})
				words := got.logLines(func(event *auditsiftv1.Event) string { return levelOf(event) + " " + event.Log.Template })
				expect.Equal(t, "entries", len(words), 3)
				expect.Contains(t, words, c.level+" "+c.template)
				expect.Contains(t, got.logLines(messageOf), c.entry[strings.LastIndex(c.entry, "\n"):])
				expect.Equal(t, "skipped", got.input.Skipped, nil)
			})
		}
	}
}

func TestTracesOfTwoPodsStayApart(t *testing.T) {
	record := func(pod, line string) string {
		return `{"date":1778594400.5,"log":` + quoted(line) + `,"kubernetes":{"namespace_name":"shop","pod_name":"` + pod + `"}}` + "\n"
	}
	got := playText(t, record("a-0", "panic: one")+record("b-0", "panic: two")+record("a-0", "goroutine 1 [running]:")+record("b-0", "goroutine 2 [running]:"))
	expect.Contains(t, got.logLines(messageOf), "panic: one\ngoroutine 1 [running]:", "panic: two\ngoroutine 2 [running]:")
}

func TestIdenticalLinesAreKeptAndResendsAreNot(t *testing.T) {
	const line, later = "2026-05-12T14:00:00.000Z\tERROR\tit failed\n", "2026-05-12T14:00:05.000Z\tINFO\tit works\n"
	log := strings.Repeat(line, 3) + later
	replica := strings.Replace(podLogPath, "x2x9k", "b7c4z", 1)
	shipped := eachLine(log, func(line string) string {
		return `{"log":` + quoted(line) + `,"kubernetes":{"namespace_name":"shop","pod_name":"web-7d9c6b5f4d-x2x9k","container_name":"app","host":"a"}}`
	})
	for name, c := range map[string]struct {
		files         map[string]string
		lines, copies int64
	}{
		"one file":              {map[string]string{podLogPath: log}, 4, 0},
		"no pod":                {map[string]string{"operator.log": log}, 4, 0},
		"two replicas":          {map[string]string{podLogPath: log, replica: log}, 8, 0},
		"collected twice":       {map[string]string{"a/" + podLogPath: log, "b/" + podLogPath: log}, 4, 4},
		"a shorter copy":        {map[string]string{"a/" + podLogPath: line + line, "b/" + podLogPath: log}, 4, 2},
		"twice in one file":     {map[string]string{podLogPath: log + log}, 4, 4},
		"collected and shipped": {map[string]string{podLogPath: log, "chunk": shipped}, 4, 4},
	} {
		input := playFiles(t, c.files).input
		expect.Equal(t, name, []int64{input.LogLines, input.Skipped["duplicate"]}, []int64{c.lines, c.copies})
	}
}

func TestTheFinerOfTwoTimesIsKept(t *testing.T) {
	const klog = `"E0512 14:00:01.123456       1 a.go:1] it failed"`
	for record, want := range map[string]string{
		`{"date":1778594401,"log":` + klog + `}`:                                                                     "2026-05-12 14:00:01.123456",
		`{"timestamp":1778594401000,"logStreamName":"s","message":` + klog + `}`:                                     "2026-05-12 14:00:01.123456",
		`{"timestamp":1778594401123,"logStreamName":"s","message":` + klog + `}`:                                     "2026-05-12 14:00:01.123456",
		`{"time":"2026-05-12T14:00:03.0000000Z","properties":{"log":` + klog + `}}`:                                  "2026-05-12 14:00:01.123456",
		`{"date":1778594401,"log":"{\"ts\":1778594401.25,\"level\":\"error\",\"msg\":\"it failed\"}"}`:               "2026-05-12 14:00:01.25",
		`{"date":1778594401,"log":"E0512 16:00:01.123456       1 a.go:1] its clock is in another zone"}`:             "2026-05-12 14:00:01.123456",
		`{"time":"2026-01-01T00:00:00Z","log":"E1231 23:59:59.900000       1 a.go:1] last year"}`:                    "2025-12-31 23:59:59.9",
		`{"time":"2026-05-12T14:00:01.123999Z","log":` + klog + `}`:                                                  "2026-05-12 14:00:01.123999",
		`{"time":"2026-05-12T14:00:01Z","log":"2020-01-01 00:00:00.5 ERROR its clock is wrong"}`:                     "2026-05-12 14:00:01",
		`{"time":"2026-05-12T14:00:01.123456Z","log":"2026-05-12T14:00:01Z\tERROR\tits own time is the coarse one"}`: "2026-05-12 14:00:01.123456",
		`{"time":"2026-05-12T15:00:00.123456Z","log":"2026-05-12T14:00:01Z\tERROR\tit was shipped late"}`:            "2026-05-12 14:00:01",
	} {
		expect.Equal(t, record, playText(t, record).logLines(timeOf), []string{want})
	}
}

func TestFailurePastedFromACIPage(t *testing.T) {
	const cause = `Error while updating operator configuration: could not apply: dial tcp 10.0.0.1:6443: connect: connection refused`
	for pasted, test := range map[string]string{
		"{Operator degraded (ApplyOperatorConfig): " + cause + "}":                                        "pasted failure",
		"{  Operator degraded (ApplyOperatorConfig): " + cause + "}\r\n":                                  "pasted failure",
		"Operator degraded (ApplyOperatorConfig): " + cause:                                               "pasted failure",
		"{Operator degraded (ApplyOperatorConfig):\n" + cause + "}":                                       "pasted failure",
		"{Operator degraded (ApplyOperatorConfig): " + strings.ReplaceAll(cause, " ", "\u00a0") + "}":     "pasted failure",
		": operator conditions network\t0s\n{Operator degraded (ApplyOperatorConfig): " + cause + "}\n\n": "operator conditions network",
	} {
		got := playText(t, pasted)
		words := got.logLines(func(event *auditsiftv1.Event) string {
			return fmt.Sprintf("%d %s: %s", event.TimeMicros, event.Log.Test, messageOf(event))
		})
		expect.Contains(t, words, test, cause)
		expect.Equal(t, "skipped", got.input.Skipped, nil)
	}
}

func TestComponentIsTheSameFromEverySource(t *testing.T) {
	const (
		pod, line = "web-7d9c6b5f4d-x2x9k", "2026-05-12T14:00:00.5Z it failed"
		podFile   = "/var/log/pods/shop_" + pod + "_0f8e4c1a-93d7-4b5e-8a21-6c3d9e7f1b20/app/0.log"
	)
	linkFile := "/var/log/containers/" + pod + "_shop_app-" + strings.Repeat("0f", 32) + ".log"
	otlp := func(resource, own string) string {
		return `{"resourceLogs":[{"resource":{"attributes":[` + resource + `]},"scopeLogs":[{"logRecords":[{"attributes":[` + own + `],"body":{"stringValue":"` + line + `"}}]}]}]}`
	}
	attribute := func(key, value string) string { return `{"key":"` + key + `","value":{"stringValue":"` + value + `"}}` }
	attributes := attribute("k8s.namespace.name", "shop") + "," + attribute("k8s.pod.name", pod) + "," + attribute("k8s.container.name", "app")
	for name, c := range map[string]struct{ path, content string }{
		"must-gather":        {podLogPath, line},
		"/var/log/pods":      {podFile, line},
		"the node's links":   {linkFile, line},
		"a CI job":           {"artifacts/pods/shop_" + pod + "_app_previous.log", line},
		"a support bundle":   {"bundle/cluster-resources/pods/logs/shop/" + pod + "/app-previous.log", line},
		"cluster-info dump":  {"shop/" + pod + "/logs.txt", "==== START logs for container app of pod shop/" + pod + " ====\n" + line + "\n==== END logs for container app of pod shop/" + pod + " ====\n"},
		"Fluent Bit":         {"x", `{"log":"` + line + `","kubernetes":{"namespace_name":"shop","pod_name":"` + pod + `","container_name":"app","host":"a"}}`},
		"Fluent Bit's path":  {"x", `{"log":"` + line + `","path":"` + linkFile + `"}`},
		"Vector":             {"x", `{"message":"` + line + `","source_type":"kubernetes_logs","kubernetes":{"pod_namespace":"shop","pod_name":"` + pod + `","container_name":"app"}}`},
		"Vector's file":      {"x", `{"message":"` + line + `","source_type":"file","file":"` + podFile + `"}`},
		"OTLP's resource":    {"x", otlp(attributes, "")},
		"OTLP's record":      {"x", otlp("", attributes)},
		"OTLP's file":        {"x", otlp("", attribute("log.file.path", podFile))},
		"GKE":                {"x", `{"logName":"stderr","textPayload":"` + line + `","resource":{"type":"k8s_container","labels":{"namespace_name":"shop","pod_name":"` + pod + `","container_name":"app"}}}`},
		"Container Insights": {"x.csv", "TimeGenerated,PodNamespace,PodName,ContainerName,LogMessage\n2026-05-12T14:00:00.5Z,shop," + pod + ",app,it failed\n"},
	} {
		words := playFiles(t, map[string]string{c.path: c.content}).logLines(func(event *auditsiftv1.Event) string {
			return strings.Join([]string{event.Log.Component, event.Log.Namespace, event.Log.Pod, event.Log.Container, messageOf(event)}, " ")
		})
		expect.Equal(t, name, words, []string{"shop/web shop " + pod + " app it failed"})
	}
}

func TestComponentInOtherVendorsBundles(t *testing.T) {
	for path, want := range map[string]string{
		"node1/rke2/podlogs/cattle-fleet-system-agent-7d9c6b5f4d-x2x9k":                                   "cattle-fleet-system/agent",
		"node1/k3s/podlogs/kube-system-coredns-7d9c6b5f4d-x2x9k-previous":                                 "kube-system/coredns",
		"sos_commands/kubernetes/podlogs/kubectl_--kubeconfig_.a.conf_--namespace_shop_logs_cart-0_-c_db": "shop/cart",
		"bundle/app/agent-x2x9k/manager.log":                                                              "agent",
	} {
		got := play(t, ingest.Options{}, folderWith(t, map[string]string{path: "2026-05-12T14:00:00Z it failed\n"}))
		expect.Equal(t, path, got.events[0].Log.Component, want)
	}
}
