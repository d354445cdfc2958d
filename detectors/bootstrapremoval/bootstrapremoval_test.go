package bootstrapremoval_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/bootstrapremoval"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// A step is a log message, a synth.Call, or a time.Duration to wait.
func story(steps ...any) *synth.Log {
	log, at := new(synth.Log), time.Duration(0)
	for _, step := range steps {
		switch at += time.Second; step := step.(type) {
		case string:
			log.Klog(at, "controller.go:1", step)
		case synth.Call:
			log.Call(at, step)
		case time.Duration:
			at += step
		}
	}
	return log
}

const (
	notFinished = "cluster-bootstrap is not yet finished, bootstrap status=[progressing]"
	teardown    = "Removing bootstrap member [1f]"
	hookHeld    = "skip removing the deletion hook from machine x-master-2 since its member is still present"
	hookRemoved = "successfully removed the deletion hook from machine x-master-2"
)

var (
	four       = synth.Members("etcd-bootstrap", "a", "b", "c")
	lostMember = synth.Members("etcd-bootstrap", "a", "b")
	three      = synth.Members("a", "b", "c")
	two        = synth.Members("a", "b")
	absent     = marker("get", 404, "")
)

func marker(verb string, code int, status string) synth.Call {
	call := synth.Call{User: "system:admin", Verb: verb, Resource: "configmaps", Namespace: "kube-system", Name: "bootstrap", Code: code}
	if status != "" {
		call.Request = fmt.Sprintf(`{"data":{"status":%q}}`, status)
	}
	return call
}

func machine(verb, name, role string) synth.Call {
	call := synth.Call{User: "machines/health-check", Verb: verb, Resource: "machines.machine.openshift.io", Namespace: "machines", Name: name}
	if role != "" {
		call.Response = fmt.Sprintf(`{"metadata":{"labels":{"machine.openshift.io/cluster-api-machine-role":%q}}}`, role)
	}
	return call
}

var deleteMaster = machine("delete", "x-master-2", "")

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, bootstrapremoval.Detector, log.FS("etcd-operator.log"))
}

func TestSequenceInTheOperatorsLog(t *testing.T) {
	f := run(t, story(four, hookHeld, notFinished, lostMember, hookRemoved, teardown, two)).One(t)
	expect.Equal(t, "severity", f.Severity, "critical")
	expect.Contains(t, f.Actual, "machine x-master-2", "etcd member c.", "leaves 2 members: a and b")
	var lines []int64
	for _, evidence := range f.Evidence {
		lines = append(lines, evidence.Line)
	}
	expect.Equal(t, "evidence lines", lines, []int64{1, 2, 3, 4, 5, 6})
}

func TestTooEarly(t *testing.T) {
	workersGo := slices.Repeat([]any{machine("delete", "x-worker-a", "")}, 100)
	event := synth.Call{User: "etcd/operator", Verb: "create", Resource: "events", Namespace: "etcd", Name: "e", Request: fmt.Sprintf(`{"message":%q}`, notFinished)}
	for name, c := range map[string]struct {
		log      *synth.Log
		mentions string
	}{
		"said only afterwards":         {story(four, lostMember, notFinished), "etcd member c"},
		"bootstrap member went too":    {story(four, notFinished, two, notFinished), "etcd member c"},
		"removal controller's line":    {story(notFinished, "successfully removed member: [ url: 10.0.0.3, name: c, id: 7 ] from the cluster"), "etcd member c"},
		"long wait, member still in":   {story(notFinished, 50*time.Minute, four, lostMember), "etcd member c"},
		"bootstrap member in the list": {story(four, lostMember), "etcd member c"},
		"read without its content":     {story(marker("create", 201, "progressing"), marker("get", 200, ""), deleteMaster), "x-master-2"},
		"among an autoscaler's work":   {story(slices.Concat(workersGo, []any{absent, deleteMaster}, workersGo)...), "x-master-2"},
		"installer still waiting":      {story("Waiting up to 30m0s for bootstrapping to complete...", deleteMaster, "Bootstrap status: complete"), "x-master-2"},
		"ConfigMap absent":             {story(absent, deleteMaster), "deleted by machines/health-check"},
		"ConfigMap progressing":        {story(marker("create", 201, "progressing"), deleteMaster, marker("update", 200, "complete")), "x-master-2"},
		"ConfigMap created later":      {story(deleteMaster, 20*time.Minute, marker("create", 201, "")), "x-master-2"},
		"operator's Event":             {story(event, deleteMaster), "x-master-2"},
		"role from labels":             {story(machine("create", "n1", "master"), machine("create", "n2", "master"), absent, machine("delete", "n1", "")), "machines in the log are n2"},
	} {
		t.Run(name, func(t *testing.T) {
			f := run(t, c.log).One(t)
			expect.Equal(t, "component", f.Component, "clusteroperator/etcd")
			expect.Contains(t, f.Actual, c.mentions)
		})
	}
}

func TestNearMisses(t *testing.T) {
	dryRun, refused := deleteMaster, deleteMaster
	dryRun.Query, refused.Code = "dryRun=All", 403
	for name, log := range map[string]*synth.Log{
		"the bootstrap member's exit":        story(four, notFinished, teardown, three),
		"just after bootstrap":               story(four, notFinished, teardown, three, two, hookRemoved),
		"end shown only by the list":         story(four, notFinished, three, 5*time.Minute, three, two, hookRemoved),
		"held until bootstrap ended":         story(four, hookHeld, notFinished, teardown, three, two, hookRemoved),
		"no sign of bootstrap":               story(three, two, hookRemoved, deleteMaster),
		"after the ConfigMap":                story(absent, marker("create", 201, "complete"), deleteMaster),
		"ConfigMap deleted years on":         story(marker("create", 201, "complete"), absent, deleteMaster, absent),
		"read as complete afterwards":        story(deleteMaster, marker("get", 200, "complete")),
		"long after the last sign":           story(absent, time.Hour, deleteMaster),
		"found, with no content logged":      story(absent, marker("get", 200, ""), deleteMaster),
		"after the installer has ended":      story(absent, "Install complete!", deleteMaster),
		"absent for longer than any install": story(absent, 5*time.Hour, absent, deleteMaster, absent),
		"a worker's hook":                    story(notFinished, "successfully removed the deletion hook from machine x-worker-a"),
		"a worker":                           story(absent, machine("delete", "x-worker-a-1", ""), absent),
		"a worker in a cluster master":       story(absent, machine("delete", "master-x-worker-1", ""), machine("delete", "master-2", "worker"), absent),
		"the bootstrap machine":              story(absent, machine("delete", "x-bootstrap", "master"), absent),
		"deletes that did nothing":           story(absent, dryRun, refused, absent),
	} {
		t.Run(name, func(t *testing.T) { run(t, log).Quiet(t) })
	}
}
