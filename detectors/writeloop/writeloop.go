// Package writeloop provides the detector write-loop, which finds components that keep
// rewriting one object, or whose writes change nothing. The rule is in explain.txt.
//
// The patterns sort writes into kinds that each have their own normal rate. Start
// reading there, and then rules.isFault.
package writeloop

import (
	"bytes"
	_ "embed"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is write-loop.
var Detector = &detectors.Detector{
	Name: "write-loop",
	Doc:  doc,
	Need: detectors.NeedAuditLog(),
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("lockPerMinute", 100, "perMinute for a lease or other lock; the usual pace is 30"),
		detectors.CountThreshold("nodePerMinute", 30, "perMinute for a node's status or lease; the usual pace is at most 6"),
		detectors.DurationThreshold("wait", 2*time.Minute, "how long to wait for a finding that would explain this one; a scan does not wait"),
	),
	NewState: newState,
}

var defaults = detectors.Persistence{
	MinRequests: 8,
	MinDuration: 3 * time.Minute,
	MinMinutes:  8,
	PerMinute:   8,
	SlowMinutes: 16,
	MaxPause:    5 * time.Minute,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{
		Persistence:   settings.Persistence(),
		lockPerMinute: settings.Count("lockPerMinute"),
		nodePerMinute: settings.Count("nodePerMinute"),
	}
	return detectors.Tally{
		Patterns: []*detectors.Pattern{nodeWrite, lockWrite, progressWrite, otherWrite, deleteCollection, endpointsWrite},
		Rule:     r.Persistence,
		Judge:    r.judge,
		Describe: describe,
		Explains: []string{"get-storm", "list-storm"},
		Ordinary: true,
		Timeless: true,
		Wait:     settings.Duration("wait"),
	}.NewState()
}

var (
	// nodeWrite counts a node's heartbeats, which go to its status or its lease.
	nodeWrite = &detectors.Pattern{
		Match: detectors.All(
			detectors.Any(
				detectors.All(detectors.Resource.Is("nodes"), detectors.Subresource.Is("status")),
				detectors.Namespace.Is("kube-node-lease"),
			),
			kube.SuccessfulUpdate,
		),
		Object: kube.ObjectFields(),
	}
	// lockWrite counts the renewals of leader election.
	lockWrite = &detectors.Pattern{Match: detectors.All(kube.SuccessfulUpdate, kube.OnLock), Object: kube.ObjectFields()}
	// progressWrite counts the control plane's reports of progress. They rightly follow
	// every change of a pod, for as long as a Job or a rollout lasts.
	progressWrite = &detectors.Pattern{
		Match: detectors.All(
			kube.SuccessfulUpdate,
			detectors.Any(
				detectors.Subresource.Is("status"),
				detectors.Resource.Is("endpoints", "endpointslices", "replicasets", "deployments"),
			),
		),
		Callers: kube.IsControlPlane,
		Object:  kube.ObjectFields(),
		Content: func(r *detectors.Request) [2]uint64 { return [2]uint64{kube.ResourceVersionHash(r)} },
	}
	// otherWrite counts the updates and patches that have no reason to be frequent.
	otherWrite = &detectors.Pattern{
		Match:   detectors.All(kube.SuccessfulUpdate, detectors.Not(kube.MayRenewLock)),
		Object:  kube.ObjectFields(),
		Content: content,
	}
	// endpointsWrite counts the updates of Endpoints that may be the renewals of a lock.
	endpointsWrite = &detectors.Pattern{
		Match:   detectors.All(kube.SuccessfulUpdate, kube.MayRenewLock),
		Object:  kube.ObjectFields(),
		Content: content,
	}
	// deleteCollection counts the requests to delete a whole collection.
	deleteCollection = &detectors.Pattern{
		Match:  detectors.All(detectors.Verb.Is("deletecollection"), detectors.Succeeded()),
		Object: kube.CollectionFields(kube.LabelAndFieldSelector),
		Content: func(r *detectors.Request) [2]uint64 {
			// A constant content marks every repeat as changing nothing. The control plane's is left
			// unknown, because the namespace controller rightly repeats while it waits for finalizers.
			if kube.IsControlPlane(r.Component) {
				return [2]uint64{}
			}
			return [2]uint64{1}
		},
	}
)

// content returns two ways to tell that a write repeats the last one: the
// resourceVersion that it starts from, and its body. A write that changes nothing
// leaves the resourceVersion as it was.
func content(r *detectors.Request) [2]uint64 {
	return [2]uint64{kube.ResourceVersionHash(r), bodyHash(r.RequestBody)}
}

// bodyHash hashes a body without its first resourceVersion, which is the object's own. It is 0 for no body.
func bodyHash(body []byte) uint64 {
	if len(body) == 0 {
		return 0
	}
	before, version, _ := bytes.Cut(body, []byte(`"resourceVersion"`))
	return xxh3.HashSeed(bytes.TrimLeft(version, `:" 0123456789`), xxh3.Hash(before))
}

// rules holds the detector's thresholds.
type rules struct {
	detectors.Persistence
	lockPerMinute, nodePerMinute int
}

func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	for _, loop := range group.Loops {
		if loop.Count() >= int64(r.MinRequests) && r.isFault(loop) {
			faults = append(faults, loop)
		}
	}
	return faults
}

// isFault reports whether a loop is faster than its kind of write should be, or keeps changing nothing.
func (r rules) isFault(loop detectors.Loop) bool {
	rule := r.AtPace(r.PerMinute)
	switch loop.Pattern {
	case progressWrite:
		return rule.IsFault(kube.UnchangedMinutes(loop.Minutes()))
	case lockWrite:
		rule = r.AtPace(r.lockPerMinute)
	case endpointsWrite:
		// These writes may not be a lock's at all, so they need only be clearly faster than a lock's usual rate.
		rule = r.AtPace(r.lockPerMinute / 2)
	case nodeWrite:
		rule = r.AtPace(r.nodePerMinute)
	}
	if loop.Pattern == lockWrite || loop.Pattern == nodeWrite {
		// No healthy burst renews a lock or a node this fast, so half as many minutes are enough.
		rule.MinMinutes = (rule.MinMinutes + 1) / 2
	}
	minutes := loop.Minutes()
	return r.Repeated(loop) && (rule.IsFault(minutes) || r.AtPace(0).IsFault(kube.UnchangedMinutes(minutes)))
}

// changesNothing reports whether the writes of most of a loop's minutes only repeated earlier ones.
func changesNothing(loop detectors.Loop) bool {
	minutes := loop.Minutes()
	return 2*len(kube.UnchangedMinutes(minutes)) > len(minutes)
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	kinds, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keeps rewriting %s", wording.ShortComponent(f.Component), kinds)
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and each succeeds: %s.",
		f.Component, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f))
	switch busiest := loops[0]; {
	case busiest.Pattern == deleteCollection:
		f.Title = fmt.Sprintf("%s keeps deleting all %s", wording.ShortComponent(f.Component), wording.Resources(f))
		f.Actual += " Each one makes the server list the whole collection."
	case changesNothing(busiest):
		f.Title += " without a change"
		f.Actual += " They repeat the same body or the same resourceVersion, so they change nothing, " +
			"yet each goes through admission and storage."
	default:
		f.Actual += " Each change is stored in etcd and sent to every watcher."
	}
	f.Expected = "An object is written when something about it has changed."
	f.Fix = wording.Sentences(loops, remedy)
}

func remedy(loop detectors.Loop) string {
	switch {
	case loop.Pattern == deleteCollection:
		return "Look in a cache first, and delete only when there is something to delete."
	case loop.Pattern == lockWrite:
		return "Renew the lock every few seconds: client-go's RetryPeriod is usually 2 s. " +
			"Check its unit, and that renewal is not started more than once."
	case loop.Pattern == nodeWrite:
		return "Report a node's state when it changes, or every 10 s. Check nodeStatusUpdateFrequency, and look for a condition or " +
			"address that flaps."
	case changesNothing(loop):
		return "Compare the wanted object with the cached one, with equality.Semantic.DeepEqual and after defaulting, " +
			"and skip the write when they agree."
	}
	return "Look for a field that differs on every pass, such as a timestamp, a random value or a map's order: " +
		"the write then wakes its own controller. " +
		"Write only on a real change, and filter the watch with GenerationChangedPredicate."
}
