// Package leaderflapping finds leases that keep changing hands.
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
	Thresholds: detectors.Persistence{MinRequests: 5, MinDuration: 4 * time.Minute, MinMinutes: 4, SlowMinutes: 8, MinPerInstance: 1}.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := settings.Persistence()
		judge := func(group detectors.Group) (faults []detectors.Loop) {
			// The two ways to tell holders apart never agree on a name.
			for _, holders := range [][]detectors.Loop{group.Of(byBody), group.Of(byAddress)} {
				if len(holders) > 1 && (slices.ContainsFunc(holders, detectors.Loop.Proved) || flaps(rule, holders, group.Of(release))) {
					faults = append(faults, holders...)
				}
			}
			party := kube.JointComponent(wording.Distinct(faults, detectors.Loop.Caller)...)
			for i := range faults {
				faults[i].Component = party
			}
			return faults
		}
		return detectors.Tally{Patterns: []*detectors.Pattern{byBody, release, byAddress}, Rule: rule, Judge: judge, Describe: describe, Ordinary: true, Timeless: true}.NewState()
	},
}

var holder = detectors.NewField(`.requestObject | objects | .spec.holderIdentity // (.metadata.annotations["`+kube.LeaderAnnotation+`"] | strings | fromjson.holderIdentity)`, readHolder)

type record struct {
	HolderIdentity string `json:"holderIdentity"`
}

func readHolder(r *detectors.Request) string {
	var lock struct {
		Spec     record
		Metadata struct{ Annotations map[string]string }
	}
	if len(r.RequestBody) == 0 || json.Unmarshal(r.RequestBody, &lock) != nil {
		return ""
	}
	if lock.Spec.HolderIdentity == "" {
		_ = json.Unmarshal([]byte(lock.Metadata.Annotations[kube.LeaderAnnotation]), &lock.Spec) // With no record, nobody holds it.
	}
	return lock.Spec.HolderIdentity
}

var (
	update = detectors.Verb.Is("update")
	// A node's lease has one holder by definition.
	renewal = detectors.All(detectors.Verb.Is("update", "patch"), detectors.Not(detectors.Namespace.Is("kube-node-lease")), detectors.Succeeded(), kube.OnLock)
	hasBody = detectors.Where(".requestObject != null", func(r *detectors.Request) bool { return len(r.RequestBody) > 0 })
	lease   = kube.ObjectFields()

	byBody    = &detectors.Pattern{Match: detectors.All(renewal, detectors.Not(holder.Is(""))), Object: kube.ObjectFields(holder), Group: lease}
	release   = &detectors.Pattern{Match: detectors.All(update, renewal, hasBody), Object: kube.ObjectFields(), Group: lease, Excuses: true}
	byAddress = &detectors.Pattern{Match: detectors.All(update, renewal), Object: kube.ObjectFields(kube.Instance), Group: lease}
)

// flaps excuses a lease that is given up in good order, if it is held as briefly as a mutex is.
func flaps(rule detectors.Persistence, holders, releases []detectors.Loop) bool {
	const renewalsOfALeader = 10
	if detectors.Total(holders) >= renewalsOfALeader*detectors.Total(releases) {
		releases = nil
	}
	return rule.Met(handovers(holders, detectors.Sum(releases)))
}

// handovers returns the minutes in which the lease was taken from a holder that
// had not let go, with how often. Only each holder's first and last write of a
// minute are known, so it can be too low.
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
		if writes[i].holder == writes[i-1].holder || slices.ContainsFunc(releases, func(m detectors.Minute) bool { return !m.Last.Before(from) && !m.First.After(to) }) {
			continue
		}
		if last := len(minutes) - 1; last >= 0 && minutes[last].First.Truncate(time.Minute).Equal(to.Truncate(time.Minute)) {
			minutes[last].Last, minutes[last].Count = to, minutes[last].Count+1
		} else {
			minutes = append(minutes, detectors.Minute{First: to, Last: to, Count: 1})
		}
	}
	return minutes
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	names := wording.Distinct(loops, func(loop detectors.Loop) string { return loop.Get(holder) + loop.Get(kube.Instance) })
	f.Title = fmt.Sprintf("%s keeps losing its leader lease %s", wording.ShortComponent(f.Component), f.Targets[0].Name)
	f.Actual = fmt.Sprintf("%s keeps changing hands among %s of %s: %s. No work is done until each new leader has waited out the lease and filled its caches.",
		wording.Objects(f.Targets), wording.Count(len(names), "holder"), f.Component, wording.List(names, 4))
	f.Expected = "A leader keeps its lease until it is stopped."
	f.Fix = "Read the previous container's log of the last leader. If it crashed or was killed for memory, mend that. If it says that it failed to renew the lease, " +
		"give leader election a client with its own rate limit, lift the CPU limit, or lengthen LeaseDuration and RenewDeadline."
}
