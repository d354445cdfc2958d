package eventspam_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/eventspam"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, eventspam.Detector, log.FS("audit.log"))
}

func event(user string) synth.Call {
	return synth.Call{User: user, Verb: "create", Resource: "events", Namespace: "shop"}
}

func about(object string) func(int, *synth.Call) {
	return func(i int, c *synth.Call) { c.Name = fmt.Sprintf("%s.%x", object, 0x18298df1a906d600+i) }
}

func nearMisses() *synth.Log {
	return new(synth.Log).
		Vary(0, 2*time.Second, 400, event("system:node:a"), func(i int, c *synth.Call) { about(fmt.Sprint("web-", i/4))(i, c) }).
		Vary(0, time.Second, 120, event("a/rollout"), about("web")).
		Vary(0, 2*time.Second, 400, event("kube-system/job-controller"), about("render")).
		Vary(0, time.Minute, 15, event("a/modest"), about("web")).
		Repeat(0, 2*time.Second, 400, event("a/unnamed"))
}

func TestFloodAboutOneObject(t *testing.T) {
	for name, vary := range map[string]func(int, *synth.Call){
		"by name": about("db.example.com"),
		"by body": func(_ int, c *synth.Call) { c.Request = `{"regarding":{"name":"db.example.com"}}` },
		"patches": func(_ int, c *synth.Call) { c.Verb, c.Name = "patch", "db.example.com.18298df1" },
	} {
		t.Run(name, func(t *testing.T) {
			f := run(t, nearMisses().Vary(0, 5*time.Second, 120, event("a/chatty"), vary)).One(t)
			expect.Equal(t, "title", f.Title, "chatty floods the cluster with Events about shop/db.example.com")
			expect.Equal(t, "count", f.Count, 120)
		})
	}
}
