package synth

import (
	"fmt"
	"maps"
	"strings"
	"testing/fstest"
	"time"
)

// Gather builds the files of a must-gather. Its offsets count from [Start].
type Gather struct {
	logs  map[string]*Log
	files fstest.MapFS
}

// NewGather returns a must-gather in which a healthy component logs once a minute until an
// offset. A detector can therefore tell that anything which stops earlier has ended.
func NewGather(until time.Duration) *Gather {
	g := &Gather{logs: map[string]*Log{}, files: fstest.MapFS{}}
	g.Pod("quiet/ticker").Keep(0, until, time.Minute, Info, "all is well")
	return g
}

// File returns the log at a path, and creates it if need be.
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

// Unrest makes three unrelated components fail to reach the API server between two offsets, as in an outage.
func (g *Gather) Unrest(from, until time.Duration) *Gather {
	const refused = `Get "https://172.30.0.1:443/version": dial tcp 172.30.0.1:443: connect: connection refused`
	for _, name := range []string{"dns", "ingress", "registry"} {
		g.Pod("bystanders/"+name).Keep(from, until, time.Minute, Error, refused)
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
	// Started and Finished are the offsets of the last run that ended.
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

// Counted is one caller's requests on one API, as an APIRequestCount records them.
type Counted struct {
	// API is "resource.version[.group]", and Removed the release that removes it.
	API, Removed string
	// User is as in [Call].
	User, Verb string
	// Hourly is the requests in each hour. It begins with the hour of [Start], and ends with the current hour.
	Hourly []int
}

// RequestCounts adds an APIRequestCount.
func (g *Gather) RequestCounts(counted Counted) *Gather {
	var caller auditRecord
	caller.setCaller(Call{User: counted.User})
	var day [24]string
	for hour := range day {
		day[hour] = `{"requestCount":0}`
	}
	var current string
	for hour, count := range counted.Hourly {
		current = fmt.Sprintf(`{"requestCount":%d,"byNode":[{"byUser":[{"username":%q,"userAgent":%q,`+
			`"byVerb":[{"verb":%q,"requestCount":%[1]d}]}]}]}`,
			count, caller.User.Username, caller.UserAgent, counted.Verb)
		day[(Start.Hour()+hour)%len(day)] = current
	}
	return g.Manifest(fmt.Sprintf(`{"apiVersion":"apiserver.openshift.io/v1","kind":"APIRequestCount",`+
		`"metadata":{"name":%q,"creationTimestamp":%q},`+
		`"status":{"removedInRelease":%q,"currentHour":%s,"last24h":[%s]}}`,
		counted.API, Stamp(0), counted.Removed, current, strings.Join(day[:], ",")))
}

// FS returns a file system with all the logs and addManifests.
func (g *Gather) FS() fstest.MapFS {
	all := fstest.MapFS{}
	maps.Copy(all, g.files)
	for name, log := range g.logs {
		maps.Copy(all, log.FS(name))
	}
	return all
}
