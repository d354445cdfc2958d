package rules

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// load lays some keys over those of a plain rule. The first is on line 2.
func load(keys ...string) ([]*Rule, error) {
	for _, usual := range []string{"name: r", `match: verb == "create"`, "count: 5", "window: 2m", "title: T", "fix: F"} {
		key, _, _ := strings.Cut(usual, " ")
		if !slices.ContainsFunc(keys, func(given string) bool { return strings.HasPrefix(given, key) }) {
			keys = append(keys, usual)
		}
	}
	return Load([]File{{"r.yaml", "rules:\n- " + strings.Join(keys, "\n  ")}}, nil)
}

func ruleOf(t *testing.T, keys ...string) *Rule {
	t.Helper()
	all, err := load(keys...)
	expect.OK(t, err)
	return all[0]
}

// scan runs a rule over some events once, without the checks that detectortest adds.
func scan(t *testing.T, rule *Rule, events []event) report.Scan {
	t.Helper()
	log, err := auditLog(events)
	expect.OK(t, err)
	scanner, err := runner.NewScanner([]*detectors.Detector{rule.Detector}, config.Config{})
	expect.OK(t, err)
	recording, err := ingest.Read(t.Context(), []string{"-"}, ingest.Options{Cluster: "example", Stdin: bytes.NewReader(log)})
	expect.OK(t, err)
	defer recording.Close()
	expect.OK(t, recording.Batches(func(cluster string, batch *auditsiftv1.Batch) error {
		scanner.Add(cluster, batch)
		return nil
	}))
	return scanner.Finish()
}

func create(user, name, body string) synth.Call {
	return synth.Call{User: user, Verb: "create", Resource: "deployments.apps", Namespace: "shop", Name: name, Request: body}
}

func TestRuleKeepsTheDetectorContract(t *testing.T) {
	rule := ruleOf(t,
		`match: verb == "create" && requestObject.spec.replicas > 2 && !component.endsWith("/trusted")`,
		`groupBy: [requestObject.spec.tier]`,
		`title: "{{component}}: {{ count }} {{verb}}s of {{requestObject.spec.tier}} {{target}} {{{{x}}"`)
	const big, small = `{"spec":{"replicas":3,"tier":"it's\nweb"}}`, `{"spec":{"replicas":1,"tier":"it's\nweb"}}`
	log := new(synth.Log)
	log.Repeat(0, time.Second, 9, create("a/trusted", "x", big))
	log.Repeat(0, time.Second, 9, create("clusters-1/busy", "x", small))
	log.Repeat(0, 31*time.Second, 200, create("a/slow", "x", big))
	log.Repeat(0, time.Second, 3, create("clusters-1/busy", "x", `{"spec":{"replicas":3}}`))
	log.Call(-time.Second, create("a/unlogged", "x", ""))
	for i := range 300 {
		log.Call(time.Duration(i)*20*time.Second, create(fmt.Sprintf("clusters-%d/busy", i%2), fmt.Sprint("name-", i), big))
		log.Call(time.Duration(i)*time.Second, create("a/varied", "x", fmt.Sprintf(`{"spec":{"replicas":3,"tier":%d}}`, i)))
	}
	result := detectortest.Run(t, rule.Detector, log.FS("audit.log"))
	expect.Equal(t, "title", result.One(t).Title, `clusters-*/busy: 300 creates of it's\nweb deployments.apps in shop {{x}}`)
	expect.Contains(t, result.BlindSpots[0].Reason, "could not judge 4 requests", "match: the request's body was not logged")
}

func TestNamesAreKeptForARuleThatReadsThem(t *testing.T) {
	log := new(synth.Log).Repeat(0, time.Second, 5, create("a/b", "x", "")).Repeat(0, time.Second, 4, create("a/b", "y", ""))
	log.Repeat(0, time.Second, 6, synth.Call{User: "a/b", Verb: "get", Path: "/version", Query: "timeout=5s", Code: 429})
	f := detectortest.Run(t, ruleOf(t, `match: "true"`, "groupBy: [objectRef.name]").Detector, log.FS("audit.log")).One(t)
	expect.Equal(t, "targets", f.Targets, []*detectors.Target{
		{Verb: "get", Path: "/version", Code: 429, Count: 6},
		{Verb: "create", ApiGroup: "apps", Resource: "deployments", Namespace: "shop", Name: "x", Code: 201, Count: 5},
	})
}

func TestWhatJQCannotCountHasNoCommand(t *testing.T) {
	long := strings.Repeat("x", 5000)
	events := []event{
		{Repeat: 5, Verb: "create", ObjectRef: object{Resource: "pods"}, RequestObject: map[string]string{"key": long}},
		{Repeat: 4, Verb: "create", ObjectRef: object{Resource: "pods"}, RequestObject: map[string]string{"key": long + "y"}},
	}
	for key, count := range map[string]int64{`match: verb.matches("^c")`: 9, "groupBy: [size(verb)]": 9, "groupBy: [requestObject.key]": 5} {
		result := scan(t, ruleOf(t, key, "title: "+long, "fix: "+long), events)
		f := detectortest.Result{Findings: result.Findings}.One(t)
		expect.Equal(t, key, []int64{f.Count, int64(len(f.Reproduce)), int64(len(f.Title)), int64(len(f.Fix))}, []int64{count, 0, maxTitleBytes, maxTextBytes})
	}
}

func TestRunawayExpressionIsStoppedAndShown(t *testing.T) {
	rule := ruleOf(t, `match: requestURI.split("").all(a, requestURI.split("").all(b, a + b != ""))`)
	result := scan(t, rule, []event{{Repeat: 1000, Verb: "get", RequestURI: strings.Repeat("/x", 900)}})
	expect.Contains(t, result.BlindSpots[0].Reason, "could not judge 1,000 requests", "cost limit")
}

func TestDefinitionIgnoresWordingAndLayout(t *testing.T) {
	usual := ruleOf(t).Detector.Definition
	for key, same := range map[string]bool{
		"title: Other": true, "severity: info": true, "match: verb=='create' // why": true,
		`match: verb == "get"`: false, "groupBy: [verb]": false, "count: 6": false, "window: 3m": false,
	} {
		expect.Equal(t, key, ruleOf(t, key).Detector.Definition == usual, same)
	}
}

func TestWindowNeverFiresOnFewerAndMissesAtMostAMinute(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := slices.Sorted(slices.Values(rapid.SliceOfN(rapid.Int64Range(0, 600), 1, 40).Draw(t, "seconds")))
		rule := limit{rapid.Int64Range(1, 15).Draw(t, "count"), time.Duration(rapid.IntRange(1, 5).Draw(t, "minutes")) * time.Minute}
		var minutes []detectors.Minute
		shortest := time.Hour
		for i, second := range seconds {
			at := time.Unix(second, 0)
			if len(minutes) == 0 || minutes[len(minutes)-1].First.Unix()/60 != second/60 {
				minutes = append(minutes, detectors.Minute{First: at})
			}
			minutes[len(minutes)-1].Last = at
			minutes[len(minutes)-1].Count++
			if first := i + 1 - int(rule.count); first >= 0 {
				shortest = min(shortest, time.Duration(second-seconds[first])*time.Second)
			}
		}
		if fired := rule.reached(minutes); fired && shortest >= rule.window || !fired && shortest <= rule.window-time.Minute {
			t.Fatalf("fired is %t, and the count is reached in %s", fired, shortest)
		}
	})
}

func TestMistakesAreFoundAtLoad(t *testing.T) {
	for key, want := range map[string]string{
		`match: '"x" in user.groups'`:                                    `match: events do not carry user.groups`,
		`match: has(responseObject.spec)`:                                `events do not carry responseObject`,
		`match: annotations["authorization.k8s.io/decision"] == "allow"`: `events carry few annotations`,
		`match: size(annotations) > 0`:                                   `events carry few annotations`,
		`match: verb`:                                                    `must be true or false`,
		`match: verb.matches("(")`:                                       `match: invalid matches argument`,
		`match: !has(requestObject.spec)`:                                `starts with`,
		`match: "a" == verb`:                                             `single quotes`,
		`groupBy: [sourceIPs]`:                                           `groupBy: it must be a string`,
		`title: {{component}} is slow`:                                   `single quotes`,
		`title: "{{objectRef.name}}"`:                                    `add it to groupBy`,
		`title: "{{count"`:                                               `{{ has no }}`,
		`count: 1,000`:                                                   `count must be a whole number`,
		`window: 90s`:                                                    `window must be a whole number of minutes`,
		"count:\u00a05":                                                  `no-break space`,
		`severity: high`:                                                 `severity must be`,
		`name: My Rule`:                                                  `the detector name`,
		`fix:`:                                                           `the rule r needs a fix`,
		`examples: [{name: e, events: [{verb: get}]}]`:                   `an example needs expect`,
		`examples: [{name: e, events: [{repeat: 2}], expect: quiet}]`: `an event needs a verb`,
	} {
		_, err := load(key)
		expect.Contains(t, err, "r.yaml: line 2: ", want)
	}
}
