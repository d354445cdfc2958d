// Package leaderflapping provides the detector leader-flapping, which finds leases
// that keep changing hands. The rule is in explain.txt.
//
// The patterns count each holder's writes to a lease as a loop of its own. Start
// reading at judge, which works out the handovers from those loops.
package leaderflapping

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is leader-flapping.
var Detector = &detectors.Detector{
	Name:       "leader-flapping",
	Doc:        doc,
	Need:       detectors.NeedAuditLog(),
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

var defaults = detectors.Persistence{MinRequests: 5, MinDuration: 4 * time.Minute, MinMinutes: 4, SlowMinutes: 8, MinPerInstance: 1}

func newState(settings detectors.Settings) detectors.State {
	rule := settings.Persistence()
	return detectors.Tally{
		Patterns: []*detectors.Pattern{byHolder, release, byInstance},
		Rule:     rule,
		Judge:    func(group detectors.Group) []detectors.Loop { return judge(rule, group) },
		Describe: describe,
		Ordinary: true,
		Timeless: true,
	}.NewState()
}

// holder is the holderIdentity that a request writes to a Lease or to an older kind of
// lock. It is empty if the body was not logged, or if the request gives the lease up.
var holder = detectors.NewField(`.requestObject | objects | .spec.holderIdentity // `+
	`(.metadata.annotations["`+kube.LeaderAnnotation+`"] | strings | fromjson.holderIdentity)`, readHolder)

type leaderRecord struct {
	HolderIdentity string `json:"holderIdentity"`
}

func readHolder(r *detectors.Request) string {
	var lock struct {
		Spec     leaderRecord
		Metadata struct{ Annotations map[string]string }
	}
	if len(r.RequestBody) == 0 || json.Unmarshal(r.RequestBody, &lock) != nil {
		return ""
	}
	if lock.Spec.HolderIdentity == "" {
		// An older kind of lock has the record in an annotation. Without one, nobody holds the lock.
		_ = json.Unmarshal([]byte(lock.Metadata.Annotations[kube.LeaderAnnotation]), &lock.Spec)
	}
	return lock.Spec.HolderIdentity
}

var (
	update = detectors.Verb.Is("update")
	// leaseWrite leaves out the lease of a node, which has one holder by definition.
	leaseWrite = detectors.All(
		detectors.Verb.Is("update", "patch"),
		detectors.Not(detectors.Namespace.Is("kube-node-lease")),
		detectors.Succeeded(),
		kube.OnLock,
	)
	hasBody = detectors.Where(".requestObject != null", func(r *detectors.Request) bool { return len(r.RequestBody) > 0 })
	// lease puts all the writes to one lease in one group.
	lease = kube.ObjectFields()
)

// A request is counted by the first of these patterns that it matches.
var (
	// byHolder counts the writes whose body names a holder.
	byHolder = &detectors.Pattern{
		Match:  detectors.All(leaseWrite, detectors.Not(holder.Is(""))),
		Object: kube.ObjectFields(holder),
		Group:  lease,
	}
	// release counts the updates whose body names no holder, and so gives the lease up.
	release = &detectors.Pattern{Match: detectors.All(update, leaseWrite, hasBody), Object: lease, Group: lease, Excuses: true}
	// byInstance counts the updates without a body, and takes the pod or address that sent one for the holder.
	byInstance = &detectors.Pattern{Match: detectors.All(update, leaseWrite), Object: kube.ObjectFields(kube.Instance), Group: lease}
)

// judge returns the loops of all the holders of a lease that flaps, and blames their components jointly.
func judge(rule detectors.Persistence, group detectors.Group) (faults []detectors.Loop) {
	// The two patterns give the same holder different names, so they are judged apart.
	for _, holders := range [][]detectors.Loop{group.Of(byHolder), group.Of(byInstance)} {
		if len(holders) < 2 {
			continue
		}
		if slices.ContainsFunc(holders, detectors.Loop.Proved) || flaps(rule, holders, group.Of(release)) {
			faults = append(faults, holders...)
		}
	}
	blamed := kube.JointComponent(wording.Distinct(faults, detectors.Loop.Caller)...)
	for i := range faults {
		faults[i].Component = blamed
	}
	return faults
}

// flaps reports whether a lease changes hands often enough to meet the rule. An orderly
// release excuses a handover only if the lease is held as briefly as a mutex is.
func flaps(rule detectors.Persistence, holders, releases []detectors.Loop) bool {
	const renewalsPerTerm = 10
	if detectors.Total(holders) >= renewalsPerTerm*detectors.Total(releases) {
		releases = nil
	}
	return rule.IsFault(handovers(holders, detectors.SumMinutes(releases)))
}

// handovers returns the minutes in which the lease was taken from a holder that had
// not released it. A minute's Count is the number of handovers. That can be too low,
// because only each holder's first and last write of a minute are known.
func handovers(holders []detectors.Loop, releases []detectors.Minute) (minutes []detectors.Minute) {
	type write struct {
		at     time.Time
		holder int
	}
	var writes []write
	for i, loop := range holders {
		for _, minute := range loop.Minutes() {
			writes = append(writes, write{minute.First, i}, write{minute.Last, i})
		}
	}
	slices.SortStableFunc(writes, func(a, b write) int { return a.at.Compare(b.at) })
	for i := 1; i < len(writes); i++ {
		from, to := writes[i-1].at, writes[i].at
		isBetween := func(m detectors.Minute) bool { return !m.Last.Before(from) && !m.First.After(to) }
		if writes[i].holder == writes[i-1].holder || slices.ContainsFunc(releases, isBetween) {
			continue
		}
		last := len(minutes) - 1
		if last >= 0 && minutes[last].First.Truncate(time.Minute).Equal(to.Truncate(time.Minute)) {
			minutes[last].Last = to
			minutes[last].Count++
		} else {
			minutes = append(minutes, detectors.Minute{First: to, Last: to, Count: 1})
		}
	}
	return minutes
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	names := wording.Distinct(loops, func(loop detectors.Loop) string { return loop.Get(holder) + loop.Get(kube.Instance) })
	f.Title = fmt.Sprintf("%s keeps losing its leader lease %s", wording.ShortComponent(f.Component), f.Targets[0].Name)
	f.Actual = fmt.Sprintf("%s keeps changing hands among %s of %s: %s. No work is done until each new leader has waited out the "+
		"lease and filled its caches.",
		wording.Objects(f.Targets), wording.Count(len(names), "holder"), f.Component, wording.List(names, 4))
	f.Expected = "A leader keeps its lease until it is stopped."
	f.Fix = "Read the previous container's log of the last leader. If it crashed or was killed for memory, mend that. " +
		"If it says that it failed to renew the lease, " +
		"give leader election a client with its own rate limit, lift the CPU limit, or lengthen LeaseDuration and RenewDeadline."
}
