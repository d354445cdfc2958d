//go:build programs

package deploytest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

const alertsFile = deploy + "/prometheus/alerts.yaml"

type alert struct {
	Alert, Expr string
	Labels      struct{ Severity string }
	Annotations struct{ Summary, Action string }
}

func alerts(t *testing.T) []alert {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	must(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &file))
	return file.Groups[0].Rules
}

// query is PromQL, with the text that is filled in from its result's labels.
type query struct{ Expr, LegendFormat string }

func dashboardQueries(t *testing.T) (queries []query) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []query
		}
	}
	must(t, json.Unmarshal([]byte(read(t, deploy+"/grafana/dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		queries = append(queries, panel.Targets...)
	}
	return queries
}

func TestAlertsAreTestedAndDocumented(t *testing.T) {
	testsFile := deploy + "/prometheus/alerts_test.yaml"
	run(t, "promtool", "test", "rules", testsFile)
	tests, page := read(t, testsFile), read(t, repository+"/docs/operations.md")
	for _, each := range alerts(t) {
		if each.Annotations.Summary == "" || each.Annotations.Action == "" {
			t.Errorf("%s needs a summary and an action", each.Alert)
		}
		if !strings.Contains(tests, "- alertname: "+each.Alert+"\n") {
			t.Errorf("no test makes %s fire", each.Alert)
		}
		row := regexp.QuoteMeta("| "+each.Alert+" | "+each.Labels.Severity+" | ") + ".*" + regexp.QuoteMeta(each.Annotations.Action)
		if !regexp.MustCompile(row).MatchString(strings.ReplaceAll(page, "`", "")) {
			t.Errorf("docs/operations.md has no row with the severity and action of %s", each.Alert)
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var rules strings.Builder
	rules.WriteString("groups:\n- name: dashboard\n  rules:\n")
	for i, each := range dashboardQueries(t) {
		fmt.Fprintf(&rules, "  - {record: query%d, expr: %q}\n", i, strings.ReplaceAll(each.Expr, "$__rate_interval", "5m"))
	}
	run(t, "promtool", "check", "rules", write(t, t.TempDir()+"/rules.yaml", rules.String()))
}

func TestQueriesNameOnlyWhatIsServed(t *testing.T) {
	queries := dashboardQueries(t)
	for _, each := range alerts(t) {
		queries = append(queries, query{each.Expr, each.Annotations.Summary})
	}
	serve := startBusyServe(t)
	eventually(t, func() (err error) {
		_, served := serve.call(t, "/metrics", "", "")
		for _, each := range queries {
			err = errors.Join(err, each.check(served))
		}
		return err
	})
}

var (
	metricName = regexp.MustCompile(`\b(?:auditsift|process|go)_\w+`)
	// A label is named in a matcher, a grouping, a legend or an annotation.
	labelUse = regexp.MustCompile(`(\w+)(?:=~?|!=|!~)"|\b(?:by|on) \(([^)]+)\)|\{\{(\w+)\}\}|\$labels\.(\w+)`)
)

func (q query) check(served string) error {
	labels := []string{"job", "instance"} // Prometheus adds these.
	metrics := metricName.FindAllString(q.Expr, -1)
	if len(metrics) == 0 {
		return fmt.Errorf("%s names no metric", q.Expr)
	}
	for _, metric := range metrics {
		series := regexp.MustCompile(`(?m)^` + metric + `[{ ].*`).FindString(served)
		if series == "" {
			return fmt.Errorf("%s is not served", metric)
		}
		labels = append(labels, labelsIn(series)...)
	}
	for _, label := range labelsIn(q.Expr + q.LegendFormat) {
		if !slices.Contains(labels, label) {
			return fmt.Errorf("no metric in %s has the label %s", q.Expr, label)
		}
	}
	return nil
}

func labelsIn(text string) (labels []string) {
	for _, use := range labelUse.FindAllStringSubmatch(text, -1) {
		labels = append(labels, strings.Split(strings.Join(use[1:], ""), ", ")...)
	}
	return labels
}

// startBusyServe gives each counter something to count, since most are not served until then.
func startBusyServe(t *testing.T) service {
	t.Helper()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/down" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(receiver.Close)
	root := t.TempDir()
	config := write(t, root+"/auditsift.yaml", fmt.Sprintf(`
rules: [%s]
notify: {gather: 1ms}
sinks:
  - {name: up, webhook: {url: "%[2]s/up", secretEnv: SECRET}}
  - {name: down, webhook: {url: "%[2]s/down", secretEnv: SECRET}}
`, write(t, root+"/rules.yaml", read(t, repository+"/examples/rules/cluster-habits.yaml")), receiver.URL))
	serve := startAuditsift(t, []string{"serve", "--config=" + config}, []string{"SECRET=signing-key"})
	serve.expect(t, http.StatusOK, "/v1/ingest/posted", "", auditEvent+"{not an event\n")

	broker, err := net.Dial("tcp", serve.nats)
	must(t, err)
	t.Cleanup(func() { broker.Close() })
	_, err = fmt.Fprintf(broker, "CONNECT {}\r\nPUB auditsift.raw.published %d\r\n%s\r\n", len(auditEvent), auditEvent)
	must(t, err)
	return serve
}
