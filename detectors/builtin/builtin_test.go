package builtin_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/expect"
	"github.com/auditsift/auditsift/internal/synth"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func scan(t *testing.T, log *synth.Log) (found []string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "audit.log")
	expect.OK(t, os.WriteFile(path, []byte(log.String()), 0o600))
	recording, err := ingest.Read(t.Context(), []string{path}, ingest.Options{})
	expect.OK(t, err)
	defer recording.Close()
	scanner, err := runner.NewScanner(builtin.All(), config.Config{})
	expect.OK(t, err)
	expect.OK(t, recording.Batches(func(_ string, batch *auditsiftv1.Batch) error {
		scanner.Add("c", batch)
		return nil
	}))
	for _, f := range scanner.Finish().Findings {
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

func TestEachDetectorExplainsItself(t *testing.T) {
	for _, detector := range builtin.All() {
		expect.Contains(t, detector.Doc, "\nRule\n", "\nStays quiet on\n", "\nRemedy\n")
	}
}
