package builtin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func scan(t *testing.T, log *synth.Log) []string {
	t.Helper()
	return judged(t, log, true)
}

// soFar is what the pipeline would have said, with more events to come.
func soFar(t *testing.T, log *synth.Log) []string {
	t.Helper()
	return judged(t, log, false)
}

func judged(t *testing.T, log *synth.Log, isComplete bool) (found []string) {
	t.Helper()
	recording, err := ingest.Read(t.Context(), []string{"-"}, ingest.Options{Stdin: strings.NewReader(log.String())})
	expect.OK(t, err)
	defer recording.Close()
	all := new(auditsiftv1.Batch)
	expect.OK(t, recording.Batches(func(_ string, batch *auditsiftv1.Batch) error {
		all.Events = append(all.Events, batch.Events...)
		return nil
	}))
	configured, err := engine.New(builtin.All(), config.Config{})
	expect.OK(t, err)
	prepared := configured.Prepare(all, false)
	var findings []*auditsiftv1.Finding
	for _, detector := range configured.Detectors {
		unit := detector.NewDetectorState("c")
		unit.Observe(prepared)
		if isComplete {
			unit.Settle()
		}
		findings = append(findings, unit.Judge().Findings...)
	}
	for _, f := range finding.Visible(findings) {
		found = append(found, f.Detector+" "+f.Component)
	}
	return slices.Sorted(slices.Values(found))
}

func TestOneCauseGivesOneFinding(t *testing.T) {
	on := func(user, verb, name string, code int) synth.Call {
		return synth.Call{User: user, Verb: verb, Resource: "services", Namespace: "shop", Name: name, Code: code}
	}
	opened := on("a/one", "watch", "", 200)
	opened.Stage = "ResponseStarted"
	webhook := on("a/one", "update", "web", 500)
	webhook.Message = `Internal error occurred: failed calling webhook "w": EOF`
	for want, steps := range map[string][]synth.Call{
		"controller-fight a/one + a/two":                   {on("a/one", "get", "web", 200), on("a/one", "update", "web", 200), on("a/two", "get", "web", 200), on("a/two", "patch", "web", 200)},
		"controller-fight a/one + a/two, write-loop a/two": {on("a/one", "update", "web", 200), on("a/two", "update", "web", 200), on("a/two", "update", "other", 200)},
		"write-loop a/one":                                 {on("a/one", "get", "web", 200), on("a/one", "update", "web", 200)},
		"get-storm a/one, write-loop a/one":                {on("a/one", "get", "other", 200), on("a/one", "update", "web", 200)},
		"update-conflict-loop a/one":                       {on("a/one", "get", "web", 200), on("a/one", "update", "web", 409)},
		"create-conflict-loop a/one":                       {on("a/one", "create", "web", 409), on("a/one", "get", "web", 200)},
		"create-conflict-loop a/two":                       {on("a/two", "create", "web", 409), on("a/two", "update", "web", 200)},
		"throttled-client a/one":                           {on("a/one", "list", "", 429), on("a/one", "list", "", 200)},
		"invalid-request-loop a/one":                       {on("a/one", "get", "web", 200), on("a/one", "patch", "web", 422)},
		"forbidden-loop a/one":                             {on("a/one", "list", "", 200), on("a/one", "watch", "", 403)},
		"forbidden-loop a/two":                             {on("a/two", "get", "web", 404), on("a/two", "create", "web", 403)},
		"watch-churn a/one":                                {on("a/one", "list", "", 200), opened, on("a/one", "watch", "", 200)},
		"watch-leak a/one":                                 {on("a/one", "list", "", 200), opened},
		"recreate-loop a/one":                              {on("a/one", "get", "web", 200), on("a/one", "delete", "web", 200), on("a/one", "get", "web", 404), on("a/one", "create", "web", 201)},
		"webhook-failure webhook/w":                        {on("a/one", "get", "web", 200), webhook},
	} {
		t.Run(want, func(t *testing.T) {
			log := new(synth.Log)
			for i, step := range steps {
				log.Repeat(time.Duration(i)*100*time.Millisecond, 3*time.Second, 280, step)
			}
			expect.Equal(t, "findings", strings.Join(scan(t, log), ", "), want)
		})
	}
}

// A ticket for an effect must not go out in the minutes before its cause is found.
func TestEffectsWaitForTheirCause(t *testing.T) {
	for minutes := 3; minutes < 12; minutes++ {
		log := new(synth.Log)
		for i, user := range []string{"a/one", "a/two"} {
			for j, verb := range []string{"get", "update"} {
				log.Repeat(time.Duration(2*i+j)*100*time.Millisecond, time.Second, 60*minutes, synth.Call{User: user, Verb: verb, Resource: "services", Name: "web"})
			}
		}
		if found := soFar(t, log); len(found) > 0 || minutes > 5 {
			expect.Equal(t, fmt.Sprint("findings after ", minutes, " minutes"), found, []string{"controller-fight a/one + a/two"})
		}
	}
}

func TestEachDetectorExplainsItself(t *testing.T) {
	for _, detector := range builtin.All() {
		expect.Contains(t, detector.Doc, "\nRule\n", "\nStays quiet on\n", "\nRemedy\n")
	}
}
