package notfound_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/notfound"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func absent(user, name string) synth.Call {
	return synth.Call{User: user, Verb: "get", Resource: "configmaps", Namespace: "shop", Name: name, Code: 404}
}

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, notfound.Detector, log.FS("audit.log"))
}

func nearMisses() *synth.Log {
	log := new(synth.Log)
	wait := absent("shop/waiter", "soon")
	log.Repeat(0, 2*time.Second, 210, wait)
	wait.Code = 200
	log.Call(7*time.Minute+time.Second, wait)
	for i := range 200 {
		log.Call(time.Duration(i)*6*time.Second, absent("shop/collector", fmt.Sprint("gone-", i)))
		log.Call(time.Duration(i)*6*time.Second, synth.Call{User: "shop/recorder", Verb: "create", Resource: "events", Namespace: fmt.Sprint("gone-", i), Code: 404})
		job := absent("shop/cron", "optional")
		job.Pod = fmt.Sprint("cron-", i)
		log.Call(time.Duration(i)*time.Minute, job)
	}
	// It looks, finds nothing and makes the object, which is later cleaned up.
	for i := range 90 {
		cycle := absent("shop/runner", "scratch")
		log.Call(time.Duration(i)*time.Minute, cycle)
		cycle.Verb, cycle.Code = "create", 201
		log.Call(time.Duration(i)*time.Minute+time.Second, cycle)
	}
	return log.Repeat(0, 10*time.Second, 100, synth.Call{User: "system:anonymous", Agent: "scanner/1", Verb: "get", Path: "/favicon.ico", Code: 404})
}

func TestSlowLoopOverTwoNamespacesIsOneBug(t *testing.T) {
	log, call := nearMisses(), absent("shop/driver", "cloud")
	log.Repeat(0, 70*time.Second, 500, call)
	call.Verb, call.Namespace = "delete", "other"
	log.Repeat(time.Second, 70*time.Second, 500, call)
	log.Call(time.Minute, absent("shop/driver", "asked-once"))

	f := run(t, log).One(t)
	expect.Equal(t, "title", f.Title, "driver keeps asking for a ConfigMap that does not exist")
	expect.Equal(t, "count", f.Count, 1000)
	expect.Equal(t, "first seen", f.FirstSeen.AsTime(), synth.Start)
	expect.Contains(t, f.Actual, "about one every 70 s on each of 2 targets")
}

func TestFoundWithinAQuarterOfAnHour(t *testing.T) {
	for _, every := range []time.Duration{time.Second, time.Minute, 2 * time.Minute} {
		t.Run(every.String(), func(t *testing.T) {
			count := int(14*time.Minute/every) + 1
			expect.Equal(t, "count", run(t, new(synth.Log).Repeat(0, every, count, absent("a/b", "c"))).One(t).Count, int64(count))
		})
	}
	t.Run("under exponential backoff", func(t *testing.T) {
		log := new(synth.Log)
		for pause := 5 * time.Millisecond; pause < 15*time.Minute; pause *= 2 {
			log.Call(pause, absent("a/b", "c"))
		}
		expect.Equal(t, "count", run(t, log).One(t).Count, 18)
	})
}

func TestNewerVersionDoesNotExcuseAnOldClient(t *testing.T) {
	old := synth.Call{User: "a/old", Verb: "get", Resource: "cronjobs.batch", Version: "v1beta1", Namespace: "shop", Name: "job", Code: 404}
	current := synth.Call{User: "a/new", Verb: "get", Resource: "cronjobs.batch", Namespace: "shop", Name: "job"}
	f := run(t, new(synth.Log).Repeat(0, 30*time.Second, 40, old).Repeat(time.Second, 30*time.Second, 40, current)).One(t)
	expect.Contains(t, f.Actual, "cronjobs.v1beta1.batch shop/job")
}

func TestAPIThatIsGone(t *testing.T) {
	log := new(synth.Log)
	for i := range 30 {
		gone := synth.Call{
			User: "a/exporter", Verb: "get", Resource: "cronjobs.batch", Version: "v1beta1", Namespace: "shop", Name: fmt.Sprint("job-", i),
			Code: 404, Message: "the server could not find the requested resource",
		}
		log.Call(time.Duration(i)*30*time.Second, gone)
		gone.Version, gone.Code, gone.Message = "v1", 200, ""
		log.Call(time.Duration(i)*30*time.Second+time.Second, gone)
	}
	log.Repeat(0, time.Minute, 15, synth.Call{User: "a/exporter", Verb: "get", Path: "/apis/batch/v1beta1", Query: "timeout=32s", Code: 404})
	f := run(t, log).One(t)
	expect.Equal(t, "targets", f.Targets, []*detectors.Target{
		{Verb: "get", ApiGroup: "batch", ApiVersion: "v1beta1", Resource: "cronjobs", Code: 404, Count: 30},
		{Verb: "get", Path: "/apis/batch/v1beta1", Code: 404, Count: 15},
	})
	expect.Contains(t, f.Fix, "cronjobs.v1beta1.batch")
}
