package panics_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/panics"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func run(t *testing.T, gather *synth.Gather) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, panics.Detector, gather.FS())
}

const (
	end        = 30 * time.Minute
	nilPointer = "runtime error: invalid memory address or nil pointer dereference"
	ownFrame   = "example.com/shop/controllers.(*Reconciler).resize"

	// caught is what stands above the panic in the trace of one that was recovered.
	caught = `goroutine 81 [running]:
k8s.io/apimachinery/pkg/util/runtime.logPanic({0x1a2b3c0, 0x2c3d4e0})
	/go/pkg/mod/k8s.io/apimachinery@v0.31.0/pkg/util/runtime/runtime.go:107 +0xbc
example.com/shop/controllers.guard.func1()
	/src/controllers/guard.go:12 +0x1d
panic({0x1a2b3c0?, 0x2c3d4e0?})
	/usr/local/go/src/runtime/panic.go:785 +0x132
`
	calls = `strings.(*Builder).String(...)
	/usr/local/go/src/strings/builder.go:42
github.com/other/units.Parse(0x0)
	/go/pkg/mod/github.com/other/units@v1.2.0/parse.go:9 +0x11
` + ownFrame + `(0xc000123456, {0x0, 0x0})
	/src/controllers/widget.go:88 +0x2f
sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).Reconcile(0xc000234567)
	/go/pkg/mod/sigs.k8s.io/controller-runtime@v0.19.0/pkg/internal/controller/controller.go:116 +0xbf
created by main.main in goroutine 1
	/src/main.go:30 +0x55`
	trace = "\n\ngoroutine 81 [running]:\n" + calls
)

func TestOnePanicIsEnough(t *testing.T) {
	for name, write := range map[string]func(*synth.Log){
		"the runtime's": func(log *synth.Log) {
			log.Print(time.Minute, "panic: "+nilPointer+"\n[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x1]"+trace)
		},
		"client-go's": func(log *synth.Log) {
			log.Say(time.Minute, synth.Error, `Observed a panic: "invalid memory address or nil pointer dereference" (`+nilPointer+")\n"+caught+calls)
		},
		"client-go's and then the runtime's": func(log *synth.Log) {
			log.Say(time.Minute, synth.Error, "Observed a panic: "+nilPointer+"\n"+caught+calls).Print(time.Minute, "panic: "+nilPointer+" [recovered]\n\tpanic: "+nilPointer+"\n\n"+caught+calls)
		},
		"as klog's fields": func(log *synth.Log) {
			log.Say(time.Minute, synth.Error, fmt.Sprintf(`"Observed a panic" panic=%q stacktrace=<`, nilPointer)+"\n\t"+strings.ReplaceAll(caught+calls, "\n", "\n\t")+"\n >")
		},
		"as JSON": func(log *synth.Log) {
			log.Print(time.Minute, fmt.Sprintf(`{"level":"error","msg":"Observed a panic","panic":%q,"stacktrace":%q}`, nilPointer, caught+calls))
		},
		"an HTTP handler's": func(log *synth.Log) {
			log.Print(time.Minute, "2026/05/12 14:01:00 http: panic serving 10.0.0.9:41234: "+nilPointer+"\n"+caught+calls)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather.Pod("shop/operator"))
			f := run(t, gather).One(t)
			expect.Equal(t, "component, count and severity", fmt.Sprint(f.Component, " ", f.Count, " ", f.Severity), "shop/operator 1 warning")
			expect.Equal(t, "template", f.Template, nilPointer+" in "+ownFrame)
			expect.Equal(t, "title", f.Title, "shop/operator panics: invalid memory address or nil pointer dereference")
			expect.Contains(t, f.Actual, ownFrame+" (widget.go:88)")
			expect.Contains(t, f.Fix, "widget.go:88", "Check the value for nil")
		})
	}
}

func TestDyingTwiceIsCritical(t *testing.T) {
	gather := synth.NewGather(end)
	for i := range 2 {
		gather.Pod("shop/operator").Print(time.Duration(i+1)*time.Minute, "fatal error: concurrent map writes"+trace)
	}
	f := run(t, gather).One(t)
	expect.Equal(t, "severity", f.Severity, "critical")
	expect.Contains(t, f.Actual, "died of it 2 times")
	expect.Contains(t, f.Fix, "lock")
}

func TestPanicsWithNoTimeOfTheirOwn(t *testing.T) {
	gather := synth.NewGather(end)
	for i := range 3 {
		at := time.Duration(i) * time.Minute
		gather.Pod("shop/operator").Line(at, fmt.Sprintf("I0512 14:0%d:00.000000       1 main.go:1] starting", i)).Line(at, "panic: "+nilPointer+trace)
	}
	expect.Equal(t, "count", run(t, gather).One(t).Count, 3)
}

func TestEachMessageAndFrameIsAFinding(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").
		Print(1*time.Minute, "panic: runtime error: index out of range [3] with length 3"+trace).
		Print(2*time.Minute, "panic: runtime error: index out of range [5] with length 0"+trace).
		Print(3*time.Minute, "panic: "+nilPointer+trace).
		Print(4*time.Minute, "panic: "+nilPointer+strings.Replace(trace, "resize", "repaint", 1))
	expect.Equal(t, "findings", len(run(t, gather).Findings), 3)
}

func TestPanicWithoutATrace(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Print(time.Minute, "panic: the config has no region")
	expect.Contains(t, run(t, gather).One(t).Fix, "no stack trace")
}

const disconnected = `panic: Get "https://172.30.0.1:443/api": dial tcp 172.30.0.1:443: connect: connection refused` + trace

func TestPanicOnAFailedConnectionWhileOthersAreWell(t *testing.T) {
	gather := synth.NewGather(end)
	gather.Pod("shop/operator").Print(12*time.Minute, disconnected)
	expect.Contains(t, run(t, gather).One(t).Fix, "Return an error")
}

func TestNearMisses(t *testing.T) {
	for name, write := range map[string]func(*synth.Gather, *synth.Log){
		"an aborted HTTP handler": func(_ *synth.Gather, log *synth.Log) {
			log.Say(time.Minute, synth.Error, `Observed a panic: &errors.errorString{s:"net/http: abort Handler"} (net/http: abort Handler)`+"\n"+caught+calls)
		},
		"a goroutine dump at shutdown": func(_ *synth.Gather, log *synth.Log) {
			log.Say(time.Minute, synth.Fatal, "stopping after SIGTERM"+trace).Print(2*time.Minute, "SIGQUIT: quit"+trace)
		},
		"a failed connection that many share": func(g *synth.Gather, log *synth.Log) {
			g.Unrest(10*time.Minute, 14*time.Minute)
			log.Print(12*time.Minute, disconnected)
		},
		"a test's output": func(g *synth.Gather, _ *synth.Log) {
			g.File("junit.xml").Line(0, `<testsuite><testcase name="widgets"><failure>panic: `+nilPointer+`</failure></testcase></testsuite>`)
		},
		"an Event": func(g *synth.Gather, log *synth.Log) {
			g.Manifest(fmt.Sprintf(`{"apiVersion":"v1","kind":"Event","metadata":{"namespace":"shop","name":"e"},"involvedObject":{"name":"web"},"lastTimestamp":%q,"message":%q}`,
				synth.Stamp(0), "panic: "+nilPointer))
			log.Say(time.Minute, synth.Info, `Event(v1.ObjectReference{Kind:"Pod"}): type: 'Warning' reason: 'Failed' Observed a panic: `+nilPointer)
		},
		"the word alone": func(_ *synth.Gather, log *synth.Log) {
			log.Say(time.Minute, synth.Info, `FLAG: --recover-panic="true"`).Say(time.Minute, synth.Warning, "entering panic mode for the autoscaler")
		},
	} {
		t.Run(name, func(t *testing.T) {
			gather := synth.NewGather(end)
			write(gather, gather.Pod("shop/operator"))
			run(t, gather).Quiet(t)
		})
	}
}
