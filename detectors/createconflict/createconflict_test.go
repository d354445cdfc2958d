package createconflict_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/createconflict"
	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func conflict(user, name string) synth.Call {
	return synth.Call{User: user, Verb: "create", Resource: "services", Namespace: "shop", Name: name, Code: 409}
}

func run(t *testing.T, log *synth.Log) detectortest.Result {
	t.Helper()
	return detectortest.Run(t, createconflict.Detector, log.FS("audit.log"))
}

func nearMisses() *synth.Log {
	log := new(synth.Log)
	log.Repeat(0, 25*time.Minute, 6, conflict("shop/restarts-now-and-then", "a"))
	for i := range 300 {
		replica := conflict("shop/daemon", "shared")
		replica.Pod = fmt.Sprint("daemon-", i)
		log.Call(time.Duration(i)*4*time.Second, replica)
		log.Call(time.Duration(i)*3*time.Second, conflict("shop/importer", fmt.Sprint("item-", i)))
	}
	for i := range 40 {
		lock := conflict("shop/locker", "lock")
		log.Repeat(time.Duration(i)*time.Minute, time.Second, 2, lock)
		lock.Code = 201
		log.Call(time.Duration(i)*time.Minute+5*time.Second, lock)
	}
	deleting := conflict("shop/recreator", "b")
	deleting.Message = `object is being deleted: services "b" already exists`
	binding := synth.Call{User: "system:kube-scheduler", Agent: "kube-scheduler/v1", Verb: "create", Resource: "pods/binding", Namespace: "shop", Name: "p", Code: 409, Reason: "Conflict"}
	stale := synth.Call{User: "shop/scaler", Verb: "update", Resource: "services", Namespace: "shop", Name: "c", Code: 409, Reason: "Conflict"}
	for _, call := range []synth.Call{deleting, binding, stale} {
		log.Repeat(0, 5*time.Second, 60, call)
	}
	return log
}

func TestBurstsUnderASharedUser(t *testing.T) {
	log := nearMisses()
	for _, name := range []string{"web", "db"} {
		call := conflict("system:admin", name)
		call.Agent = "seeder/v2 (linux/amd64)"
		for burst := range 6 {
			log.Repeat(time.Duration(burst)*9*time.Second, 35*time.Millisecond, 4, call)
		}
		call.Agent = "installer/v1"
		log.Call(time.Second, call)
	}
	f := run(t, log).One(t)
	expect.Equal(t, "title", f.Title, "seeder keeps creating Services that already exist")
	expect.Equal(t, "count", f.Count, 48)
	expect.Equal(t, "targets", f.Targets, []*detectors.Target{
		{Verb: "create", Resource: "services", Namespace: "shop", Name: "db", Code: 409, Count: 24},
		{Verb: "create", Resource: "services", Namespace: "shop", Name: "web", Code: 409, Count: 24},
	})
}

func TestPaces(t *testing.T) {
	for every, count := range map[time.Duration]int{100 * time.Millisecond: 400, time.Minute: 12, 2 * time.Minute: 8, 10 * time.Minute: 12} {
		t.Run(every.String(), func(t *testing.T) {
			f := run(t, new(synth.Log).Repeat(0, every, count, conflict("shop/operator", "web"))).One(t)
			expect.Equal(t, "count", f.Count, int64(count))
			expect.Equal(t, "title", f.Title, "shop/operator keeps creating a Service that already exists")
		})
	}
}

func TestNameOnlyInTheAnswer(t *testing.T) {
	log := new(synth.Log).Repeat(0, time.Minute, 12, conflict("shop/seeder", "web")).String()
	log = strings.ReplaceAll(log, `"name":"web",`, "")
	f := detectortest.Run(t, createconflict.Detector, fstest.MapFS{"audit.log": {Data: []byte(log)}}).One(t)
	expect.Equal(t, "name", f.Targets[0].Name, "web")
}

func TestLoopInTheMinuteOfTheCreate(t *testing.T) {
	call := synth.Call{User: "a/b", Verb: "create", Resource: "configmaps", Namespace: "shop", Name: "c"}
	log := new(synth.Log).Call(0, call)
	call.Code = 409
	log.Repeat(time.Second, time.Second, 40, call)
	expect.Equal(t, "count", detectortest.Run(t, createconflict.Detector, log.FS("audit.log")).One(t).Count, 40)
}
