// Package writeloop finds components that keep rewriting one object.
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
	Thresholds: append(detectors.Persistence{MinRequests: 8, MinDuration: 3 * time.Minute, MinMinutes: 8, PerMinute: 8, SlowMinutes: 16, MaxPause: 5 * time.Minute}.Thresholds(),
		detectors.CountThreshold("lockPerMinute", 100, "perMinute for a lease or other lock; the usual pace is 30"),
		detectors.CountThreshold("nodePerMinute", 30, "perMinute for a node's status or lease; the usual pace is at most 6"),
		detectors.DurationThreshold("wait", 2*time.Minute, "how long to wait for a finding that would explain this one; a scan does not wait")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence(), settings.Count("lockPerMinute"), settings.Count("nodePerMinute")}
		return detectors.Tally{
			Patterns: []*detectors.Pattern{nodeWrite, lockWrite, stockProgress, otherWrite, sweep, endpointsWrite},
			Rule:     rule.Persistence, Judge: rule.judge, Describe: describe, Explains: []string{"get-storm", "list-storm"}, Ordinary: true, Timeless: true, Wait: settings.Duration("wait"),
		}.NewState()
	},
}

var (
	nodeWrite = &detectors.Pattern{
		Match:  detectors.All(detectors.Any(detectors.All(detectors.Resource.Is("nodes"), detectors.Subresource.Is("status")), detectors.Namespace.Is("kube-node-lease")), kube.SuccessfulUpdate),
		Object: kube.ObjectFields(),
	}
	lockWrite = &detectors.Pattern{Match: detectors.All(kube.SuccessfulUpdate, kube.OnLock), Object: kube.ObjectFields()}
	// These follow every change of a pod, for as long as a Job or a rollout lasts.
	stockProgress = &detectors.Pattern{
		Match:   detectors.All(kube.SuccessfulUpdate, detectors.Any(detectors.Subresource.Is("status"), detectors.Resource.Is("endpoints", "endpointslices", "replicasets", "deployments"))),
		Callers: kube.IsControlPlane, Object: kube.ObjectFields(),
		Content: func(r *detectors.Request) [2]uint64 { return [2]uint64{kube.ResourceVersionHash(r)} },
	}
	otherWrite     = &detectors.Pattern{Match: detectors.All(kube.SuccessfulUpdate, detectors.Not(kube.MayRenewLock)), Object: kube.ObjectFields(), Content: content}
	endpointsWrite = &detectors.Pattern{Match: detectors.All(kube.SuccessfulUpdate, kube.MayRenewLock), Object: kube.ObjectFields(), Content: content}
	sweep          = &detectors.Pattern{
		Match:  detectors.All(detectors.Verb.Is("deletecollection"), detectors.Succeeded()),
		Object: kube.CollectionFields(kube.LabelAndFieldSelector),
		Content: func(r *detectors.Request) [2]uint64 {
			// The namespace controller sweeps again while it waits for finalizers.
			if kube.IsControlPlane(r.Component) {
				return [2]uint64{}
			}
			return [2]uint64{1}
		},
	}
)

// content reads a write's starting version and its body. A write that changes
// nothing leaves the version as it was.
func content(r *detectors.Request) [2]uint64 {
	return [2]uint64{kube.ResourceVersionHash(r), bodyHash(r.RequestBody)}
}

// bodyHash leaves out the first resourceVersion, which is the object's own.
func bodyHash(body []byte) uint64 {
	if len(body) == 0 {
		return 0
	}
	before, version, _ := bytes.Cut(body, []byte(`"resourceVersion"`))
	return xxh3.HashSeed(bytes.TrimLeft(version, `:" 0123456789`), xxh3.Hash(before))
}

type rules struct {
	detectors.Persistence
	lockPace, nodePace int
}

func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	for _, loop := range group.Loops {
		if loop.Count() >= int64(r.MinRequests) && r.holds(loop) {
			faults = append(faults, loop)
		}
	}
	return faults
}

func (r rules) holds(loop detectors.Loop) bool {
	rule := r.AtPace(r.PerMinute)
	switch loop.Pattern {
	case stockProgress:
		return rule.Met(kube.UnchangedMinutes(loop.Minutes()))
	case lockWrite:
		rule = r.AtPace(r.lockPace)
	case endpointsWrite:
		// It need only be clear of a lock's usual pace.
		rule = r.AtPace(r.lockPace / 2)
	case nodeWrite:
		rule = r.AtPace(r.nodePace)
	}
	if loop.Pattern == lockWrite || loop.Pattern == nodeWrite {
		// No burst of honest work looks like this.
		rule.MinMinutes = (rule.MinMinutes + 1) / 2
	}
	minutes := loop.Minutes()
	return r.Repeated(loop) && (rule.Met(minutes) || r.AtPace(0).Met(kube.UnchangedMinutes(minutes)))
}

func changesNothing(loop detectors.Loop) bool {
	minutes := loop.Minutes()
	return 2*len(kube.UnchangedMinutes(minutes)) > len(minutes)
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	things, _ := wording.ObjectKinds(f.Targets)
	f.Title = fmt.Sprintf("%s keeps rewriting %s", wording.ShortComponent(f.Component), things)
	f.Actual = fmt.Sprintf("%s sends %s requests for %s, and each succeeds: %s.", f.Component, wording.Verbs(f), wording.Objects(f.Targets), wording.RequestRate(f))
	switch worst := loops[0]; {
	case worst.Pattern == sweep:
		f.Title = fmt.Sprintf("%s keeps deleting all %s", wording.ShortComponent(f.Component), wording.Resources(f))
		f.Actual += " Each one makes the server list the whole collection."
	case changesNothing(worst):
		f.Title += " without a change"
		f.Actual += " They repeat the same body or the same resourceVersion, so they change nothing, yet each goes through admission and storage."
	default:
		f.Actual += " Each change is stored in etcd and sent to every watcher."
	}
	f.Expected = "An object is written when something about it has changed."
	f.Fix = wording.Sentences(loops, remedy)
}

func remedy(loop detectors.Loop) string {
	switch {
	case loop.Pattern == sweep:
		return "Look in a cache first, and delete only when there is something to delete."
	case loop.Pattern == lockWrite:
		return "Renew the lock every few seconds: client-go's RetryPeriod is usually 2 s. Check its unit, and that renewal is not started more than once."
	case loop.Pattern == nodeWrite:
		return "Report a node's state when it changes, or every 10 s. Check nodeStatusUpdateFrequency, and look for a condition or address that flaps."
	case changesNothing(loop):
		return "Compare the wanted object with the cached one, with equality.Semantic.DeepEqual and after defaulting, and skip the write when they agree."
	}
	return "Look for a field that differs on every pass, such as a timestamp, a random value or a map's order: the write then wakes its own controller. " +
		"Write only on a real change, and filter the watch with GenerationChangedPredicate."
}
