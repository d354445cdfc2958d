// Package getstorm finds components that read with GET in place of a cache.
package getstorm

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/sources"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is get-storm.
var Detector = &detectors.Detector{
	Name: "get-storm",
	Doc:  doc,
	Need: kube.WithOmission(sources.Need(sources.Counted), kube.OmittedDiscovery),
	Thresholds: append(detectors.Persistence{
		MinRequests: 100,
		MinDuration: 3 * time.Minute,
		MinMinutes:  8,
		PerMinute:   10,
		MaxPause:    5 * time.Minute,
	}.Thresholds(),
		detectors.CountThreshold("manyPerMinute", 30, "perMinute for many objects of one kind"),
		detectors.CountThreshold("lockPerMinute", 100, "perMinute for a lease or other lock; the usual pace is 30"),
		detectors.CountThreshold("discoveryPerMinute", 20, "perMinute for all discovery documents, or for each one by a stock controller"),
		countedPace, detectors.DurationThreshold("wait", 3*time.Minute, "how long to wait for a finding that would explain this one; a scan does not wait")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence(), settings.Count("manyPerMinute"), settings.Count("lockPerMinute"), settings.Count("discoveryPerMinute")}
		requests := detectors.Tally{
			Patterns: []*detectors.Pattern{discovery, lock, ofKind, ofObject, lockRenewal},
			Rule:     rule.Persistence,
			Judge:    rule.judge,
			Describe: describe,
			Ordinary: true,
			Timeless: true, Wait: settings.Duration("wait"),
		}
		return sources.Join(requests.NewState(), inCounts(settings.Count(countedPace.Name), rule.lockPace).NewState(), nil)
	},
}

var (
	get  = detectors.All(detectors.Verb.Is("get"), detectors.Succeeded())
	read = detectors.All(get, kube.OnResource, detectors.Not(kube.Relayed), detectors.Not(kube.OnMetrics))
	kind = kube.ResourceFields(detectors.Caller)

	discovery = &detectors.Pattern{
		Match: detectors.All(detectors.Resource.Is(""), get, kube.OnDiscovery),
		// It reads all of discovery for each namespace that is deleted.
		Callers: func(caller string) bool { return caller != "kube-system/namespace-controller" },
		Object:  []detectors.Field{detectors.Path},
		Group:   []detectors.Field{detectors.Caller},
	}
	lock   = &detectors.Pattern{Match: detectors.All(get, kube.OnLock), Object: kube.ObjectFields()}
	ofKind = &detectors.Pattern{
		// A scale cannot be watched, so an autoscaler polls each.
		Match:  detectors.All(read, detectors.Not(detectors.Subresource.Is("scale"))),
		Object: kube.ResourceFields(),
		Group:  kind,
		Also:   true,
		// A kubelet reads each pod before it reports on it.
		Callers: func(caller string) bool { return !kube.IsControlPlane(caller) && caller != kube.Kubelet },
		Variant: func(r *detectors.Request) string { return r.Namespace + "/" + r.Name },
	}
	ofObject = &detectors.Pattern{Match: read, Object: kube.ObjectFields(), Group: kind}
	// A lock that nothing else gives away shows in the body of its renewals.
	lockRenewal = &detectors.Pattern{
		Match: detectors.All(
			detectors.Verb.Is("update"),
			detectors.Resource.Is("configmaps", "endpoints"),
			detectors.Any(kube.WritesLeaderRecord, kube.MayRenewLock),
		),
		Object:  kube.ObjectFields(),
		Group:   kind,
		Excuses: true,
	}
)

type rules struct {
	detectors.Persistence
	manyPace, lockPace, discoveryPace int
}

func (r rules) judge(group detectors.Group) []detectors.Loop {
	switch busiest := group.Loops[0]; {
	case detectors.Total(group.Loops) < int64(r.MinRequests):
		return nil
	case busiest.Pattern == lock:
		return r.lockRule().Each(group.Loops)
	case busiest.Pattern == discovery && kube.IsControlPlane(busiest.Caller()):
		return r.AtPace(r.discoveryPace).Each(group.Loops)
	case busiest.Pattern == discovery && !r.Repeated(busiest):
		return nil
	case busiest.Pattern == discovery:
		return r.AtPace(r.discoveryPace).Together(group.Loops)
	}
	return r.judgeKind(group)
}

// lockRule is quicker, since no burst of honest work polls a lock that fast.
func (r rules) lockRule() detectors.Persistence {
	rule := r.AtPace(r.lockPace)
	rule.MinMinutes = (rule.MinMinutes + 1) / 2
	return rule
}

// judgeKind names the objects if a few get most of the reads, and else the kind.
func (r rules) judgeKind(group detectors.Group) []detectors.Loop {
	const herd, oncePace = 10, 4
	var polled []detectors.Loop
	var lockReads int64
	renewals, together := group.Of(lockRenewal), r.Persistence
	together.PerMinute *= herd
	for _, loop := range group.Of(ofObject) {
		one := []detectors.Loop{loop}
		switch {
		case kube.IsControlPlane(loop.Caller()):
			polled = append(polled, r.AtPace(herd*r.PerMinute).Each(one)...)
		case slices.ContainsFunc(renewals, func(renewal detectors.Loop) bool {
			return renewal.Get(detectors.Name) == loop.Get(detectors.Name) && renewal.Get(detectors.Namespace) == loop.Get(detectors.Namespace)
		}):
			polled, lockReads = append(polled, r.lockRule().Each(one)...), lockReads+loop.Count()
		case r.AtPace(r.PerMinute).Each(one) != nil, loop.Caller() != kube.Kubelet && together.Each(one) != nil:
			polled = append(polled, loop)
		}
	}
	all := group.Of(ofKind)
	// Whichever view is proved first stays, or a request would be counted in both.
	switch {
	case slices.ContainsFunc(all, detectors.Loop.Proved):
		return all
	case len(all) == 0 || slices.ContainsFunc(polled, detectors.Loop.Proved) || 2*(detectors.Total(polled)+lockReads) > all[0].Count():
		return polled
	}
	pace := r.manyPace
	if all[0].Count() < 2*int64(all[0].Variants()) {
		pace *= oncePace
	}
	if many := r.AtPace(pace).Each(all); many != nil {
		return many
	}
	return polled
}

const expected = "What a component needs often, it keeps in a cache that a watch keeps current."

func describe(f *detectors.Finding, loops []detectors.Loop) {
	what, _ := wording.ObjectKinds(f.Targets)
	objects := wording.Objects(f.Targets)
	switch busiest := loops[0]; busiest.Pattern {
	case discovery:
		what = "API discovery"
	case ofKind:
		what, objects = wording.Resources(f), wording.Estimate(busiest.Variants())+" different "+objects
	}
	f.Title = fmt.Sprintf("%s keeps reading %s instead of caching", wording.ShortComponent(f.Component), what)
	f.Actual = fmt.Sprintf("%s reads %s with GET, and each request succeeds: %s.", f.Component, objects, wording.RequestRate(f))
	f.Expected = expected
	f.Fix = wording.Sentences(loops, remedy)
}

func remedy(loop detectors.Loop) string {
	switch loop.Pattern {
	case discovery:
		return "Make one discovery client and RESTMapper at start-up, not one for each reconcile, and refresh it only when a kind " +
			"is not found."
	case lock:
		return "Poll the lock every few seconds: client-go's RetryPeriod is usually 2 s. " +
			"Check its unit, and that a failed attempt waits too."
	case ofKind:
		return "Read " + loop.Get(detectors.Resource) + " from an informer's cache, narrowed by a label selector if they are many. " +
			"With controller-runtime, check that the type is not excluded from the cache."
	}
	return "Watch the object, with the field selector metadata.name, and read it from that cache."
}
