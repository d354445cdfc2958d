package synth

import (
	"fmt"
	"maps"
	"strings"
	"testing/fstest"
	"time"
)

// Level is the letter that a klog line starts with.
type Level byte

// The levels of a log line.
const (
	Info    Level = 'I'
	Warning Level = 'W'
	Error   Level = 'E'
	Fatal   Level = 'F'
)

// Print adds text as a container wrote it, with the runtime's time before each line.
func (l *Log) Print(offset time.Duration, text string) *Log {
	for each := range strings.SplitSeq(text, "\n") {
		l.Line(offset, l.At(offset).Format("2006-01-02T15:04:05.000000000Z ")+each)
	}
	return l
}

// Say adds a klog entry, which can have several lines.
func (l *Log) Say(offset time.Duration, level Level, message string) *Log {
	return l.Print(offset, fmt.Sprintf("%c%s       1 main.go:42] %s", level, l.At(offset).Format("0102 15:04:05.000000"), message))
}

// Keep says a message at a steady pace, up to and including until.
func (l *Log) Keep(from, until, every time.Duration, level Level, message string) *Log {
	for at := from; at <= until; at += every {
		l.Say(at, level, message)
	}
	return l
}

// BackOff logs an error as controller-runtime retries it: each pause is twice the last, from 5 ms to 1,000 s.
func (l *Log) BackOff(from, until time.Duration, message string) *Log {
	for at, pause := from, 5*time.Millisecond; at <= until; at, pause = at+pause, min(2*pause, 1000*time.Second) {
		l.Say(at, Error, message)
	}
	return l
}

// ReconcileError is how controller-runtime logs a failure on an object, which is "namespace/name".
func ReconcileError(object, cause string) string {
	namespace, name, _ := strings.Cut(object, "/")
	return fmt.Sprintf(`"Reconciler error" err=%q controller="widget" namespace=%q name=%q`, cause, namespace, name)
}

// Gather is the files of a must-gather. Its offsets count from [Start].
type Gather struct {
	logs  map[string]*Log
	files fstest.MapFS
}

// NewGather returns one whose logs run until an offset: a healthy component logs once a minute.
// A detector therefore sees that anything which stops earlier has ended.
func NewGather(until time.Duration) *Gather {
	g := &Gather{logs: map[string]*Log{}, files: fstest.MapFS{}}
	g.Pod("quiet/ticker").Keep(0, until, time.Minute, Info, "all is well")
	return g
}

// File returns the log at a path.
func (g *Gather) File(name string) *Log {
	if g.logs[name] == nil {
		g.logs[name] = new(Log)
	}
	return g.logs[name]
}

// Audit returns the API server's audit log.
func (g *Gather) Audit() *Log { return g.File("audit_logs/kube-apiserver/audit.log") }

// Pod returns the log of the first replica of a workload, which is "namespace/name".
func (g *Gather) Pod(workload string) *Log { return g.Replica(workload, 0) }

// Replica returns the log of the container "main" in one of a workload's pods.
func (g *Gather) Replica(workload string, replica int) *Log {
	namespace, pod := podOf(workload, replica)
	return g.File("namespaces/" + namespace + "/pods/" + pod + "/main/main/logs/current.log")
}

// podOf names a pod as a Deployment does.
func podOf(workload string, replica int) (namespace, pod string) {
	namespace, name, _ := strings.Cut(workload, "/")
	return namespace, fmt.Sprintf("%s-7d9f8b6c5-x%04d", name, replica)
}

// Unrest has several other components fail to reach the API server for a time.
func (g *Gather) Unrest(from, until time.Duration) *Gather {
	for _, name := range []string{"dns", "ingress", "registry"} {
		g.Pod("bystanders/"+name).Keep(from, until, time.Minute, Error, `Get "https://172.30.0.1:443/version": dial tcp 172.30.0.1:443: connect: connection refused`)
	}
	return g
}

// Stamp is the time at an offset, as a manifest gives it.
func Stamp(offset time.Duration) string { return Start.Add(offset).Format(time.RFC3339) }

// Manifest adds an object, which is given as JSON.
func (g *Gather) Manifest(object string) *Gather {
	g.files[fmt.Sprintf("cluster-scoped-resources/object-%d.json", len(g.files))] = &fstest.MapFile{Data: []byte(object + "\n")}
	return g
}

// Upgrade adds the ClusterVersion of a cluster that was upgraded in a stretch of time.
func (g *Gather) Upgrade(from, until time.Duration) *Gather {
	return g.Manifest(fmt.Sprintf(`{"apiVersion":"config.openshift.io/v1","kind":"ClusterVersion","metadata":{"name":"version"},`+
		`"status":{"history":[{"version":"4.20.1","startedTime":%q,"completionTime":%q}]}}`, Stamp(from), Stamp(until)))
}

// Restarts is the status of a container that has exited before.
type Restarts struct {
	Count, ExitCode int
	Reason, Message string
	// Started and Finished are those of the last run that ended.
	Started, Finished time.Duration
	// BackingOff is set if the next run has not begun.
	BackingOff bool
}

// PodManifest adds the Pod of [Gather.Pod], with the name of its service account.
func (g *Gather) PodManifest(workload, account string, r Restarts) *Gather {
	namespace, pod := podOf(workload, 0)
	state := fmt.Sprintf(`{"running":{"startedAt":%q}}`, Stamp(r.Finished))
	if r.BackingOff {
		state = `{"waiting":{"reason":"CrashLoopBackOff"}}`
	}
	return g.Manifest(fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":%q,"name":%q},"spec":{"serviceAccountName":%q},`+
		`"status":{"containerStatuses":[{"name":"main","restartCount":%d,"state":%s,`+
		`"lastState":{"terminated":{"exitCode":%d,"reason":%q,"message":%q,"startedAt":%q,"finishedAt":%q}}}]}}`,
		namespace, pod, account, r.Count, state, r.ExitCode, r.Reason, r.Message, Stamp(r.Started), Stamp(r.Finished)))
}

// Counted is one caller's requests on one API.
type Counted struct {
	// API is "resource.version[.group]", and Removed the release that removes it.
	API, Removed string
	// User is as in [Call].
	User, Verb string
	// Hourly begins with the hour of [Start], and ends with the current one.
	Hourly []int
}

// RequestCounts adds an APIRequestCount.
func (g *Gather) RequestCounts(counted Counted) *Gather {
	var caller record
	caller.setCaller(Call{User: counted.User})
	var day [24]string
	for hour := range day {
		day[hour] = `{"requestCount":0}`
	}
	var current string
	for hour, count := range counted.Hourly {
		current = fmt.Sprintf(`{"requestCount":%d,"byNode":[{"byUser":[{"username":%q,"userAgent":%q,"byVerb":[{"verb":%q,"requestCount":%[1]d}]}]}]}`,
			count, caller.User.Username, caller.UserAgent, counted.Verb)
		day[(Start.Hour()+hour)%len(day)] = current
	}
	return g.Manifest(fmt.Sprintf(`{"apiVersion":"apiserver.openshift.io/v1","kind":"APIRequestCount","metadata":{"name":%q,"creationTimestamp":%q},`+
		`"status":{"removedInRelease":%q,"currentHour":%s,"last24h":[%s]}}`, counted.API, Stamp(0), counted.Removed, current, strings.Join(day[:], ",")))
}

// FS holds all the files.
func (g *Gather) FS() fstest.MapFS {
	all := fstest.MapFS{}
	maps.Copy(all, g.files)
	for name, log := range g.logs {
		maps.Copy(all, log.FS(name))
	}
	return all
}

// CloudLogging adds a successful call on a resource of the core group as GKE logs it, which is without its query string.
func (l *Log) CloudLogging(offset time.Duration, call Call) *Log {
	var caller record
	caller.setCaller(call)
	return l.Line(offset, fmt.Sprintf(`{"insertId":"%d","timestamp":%q,"operation":{"id":"%[1]d","first":true,"last":%[3]t},`+
		`"resource":{"type":"k8s_cluster","labels":{"cluster_name":"shop","location":"europe-west1","project_id":"example"}},`+
		`"protoPayload":{"serviceName":"k8s.io","methodName":"io.k8s.core.v1.%s.%s","resourceName":"core/v1/%[4]s","status":{"code":0},`+
		`"authenticationInfo":{"principalEmail":%[6]q},"requestMetadata":{"callerIp":"10.128.4.21","callerSuppliedUserAgent":%q}}}`,
		len(l.lines), l.At(offset).Format("2006-01-02T15:04:05.000000Z"), call.Stage != "ResponseStarted", call.Resource, call.Verb, caller.User.Username, caller.UserAgent))
}
