// Package getstorm provides the detector get-storm, which finds components that keep reading
// with GET what they should keep in a cache. The rule is in explain.txt.
//
// The patterns sort GETs into kinds that each have their own normal rate. Start reading
// there, and then rules.judge. counts.go finds the same fault in APIRequestCounts.
package getstorm

import (
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/sources"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is get-storm.
var Detector = &detectors.Detector{
	Name: "get-storm",
	Doc:  doc,
	Need: kube.WithOmission(sources.Need(sources.RequestCounts), kube.OmittedDiscovery),
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("manyPerMinute", 30, "perMinute for many objects of one kind"),
		detectors.CountThreshold("lockPerMinute", 100, "perMinute for a lease or other lock; the usual pace is 30"),
		detectors.CountThreshold("discoveryPerMinute", 20, "perMinute for all discovery documents, or for each one by a stock controller"),
		countedPerMinute,
		detectors.DurationThreshold("wait", 3*time.Minute, "how long to wait for a finding that would explain this one; a scan does not wait"),
	),
	NewState: newState,
}

var defaults = detectors.Persistence{
	MinRequests: 100,
	MinDuration: 3 * time.Minute,
	MinMinutes:  8,
	PerMinute:   10,
	MaxPause:    5 * time.Minute,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{
		Persistence:        settings.Persistence(),
		manyPerMinute:      settings.Count("manyPerMinute"),
		lockPerMinute:      settings.Count("lockPerMinute"),
		discoveryPerMinute: settings.Count("discoveryPerMinute"),
	}
	requests := detectors.Tally{
		Patterns: []*detectors.Pattern{discovery, lock, ofResource, ofObject, lockRenewal},
		Rule:     r.Persistence,
		Judge:    r.judge,
		Describe: describe,
		Ordinary: true,
		Timeless: true,
		Wait:     settings.Duration("wait"),
	}
	counts := requestCountRule(settings.Count(countedPerMinute.Name), r.lockPerMinute)
	return sources.Join(requests.NewState(), sources.Others{RequestCounts: counts.NewState()})
}

var (
	get = detectors.All(detectors.Verb.Is("get"), detectors.Succeeded())
	// cacheable selects the GETs that an informer could have saved.
	cacheable         = detectors.All(get, kube.OnResource, detectors.Not(kube.Relayed), detectors.Not(kube.OnMetrics))
	callerAndResource = kube.ResourceFields(detectors.Caller)

	// discovery counts the GETs of each discovery document.
	discovery = &detectors.Pattern{
		Match: detectors.All(detectors.Resource.Is(""), get, kube.OnDiscovery),
		// The namespace controller rightly reads all of discovery for each namespace that is deleted.
		Callers: func(caller string) bool { return caller != "kube-system/namespace-controller" },
		Object:  []detectors.Field{detectors.Path},
		Group:   []detectors.Field{detectors.Caller},
	}
	// lock counts the polling of leader election.
	lock = &detectors.Pattern{Match: detectors.All(get, kube.OnLock), Object: kube.ObjectFields()}
	// ofResource counts the GETs of all the objects of one resource together, and how many objects those are.
	ofResource = &detectors.Pattern{
		// A scale cannot be watched, so an autoscaler has to poll it.
		Match:  detectors.All(cacheable, detectors.Not(detectors.Subresource.Is("scale"))),
		Object: kube.ResourceFields(),
		Group:  callerAndResource,
		Also:   true,
		// A kubelet reads each pod before it reports on it.
		Callers: func(caller string) bool { return !kube.IsControlPlane(caller) && caller != kube.Kubelet },
		Variant: func(r *detectors.Request) string { return r.Namespace + "/" + r.Name },
	}
	// ofObject counts the same GETs again, for each object on its own.
	ofObject = &detectors.Pattern{Match: cacheable, Object: kube.ObjectFields(), Group: callerAndResource}
	// lockRenewal counts the updates which show that an object is a lock, where its GETs do not.
	lockRenewal = &detectors.Pattern{
		Match: detectors.All(
			detectors.Verb.Is("update"),
			detectors.Resource.Is("configmaps", "endpoints"),
			detectors.Any(kube.WritesLeaderRecord, kube.MayRenewLock),
		),
		Object:  kube.ObjectFields(),
		Group:   callerAndResource,
		Excuses: true,
	}
)

// rules holds the detector's thresholds.
type rules struct {
	detectors.Persistence
	manyPerMinute, lockPerMinute, discoveryPerMinute int
}

// judge returns the loops of a group that are faster than their kind of GET should be.
func (r rules) judge(group detectors.Group) []detectors.Loop {
	switch busiest := group.Loops[0]; {
	case detectors.Total(group.Loops) < int64(r.MinRequests):
		return nil
	case busiest.Pattern == lock:
		return r.lockRule().Each(group.Loops)
	case busiest.Pattern == discovery && kube.IsControlPlane(busiest.Caller()):
		return r.AtPace(r.discoveryPerMinute).Each(group.Loops)
	case busiest.Pattern == discovery && !r.Repeated(busiest):
		return nil // Each pod reads discovery once as it starts.
	case busiest.Pattern == discovery:
		return r.AtPace(r.discoveryPerMinute).Together(group.Loops)
	}
	return r.judgeResource(group)
}

// lockRule returns the rule for a lock. It takes half as many minutes, since no healthy burst polls a lock that fast.
func (r rules) lockRule() detectors.Persistence {
	rule := r.AtPace(r.lockPerMinute)
	rule.MinMinutes = (rule.MinMinutes + 1) / 2
	return rule
}

// judgeResource judges one component's GETs of one resource. It returns the loops of single
// objects if a few objects get most of the reads, and otherwise the loop of the whole resource.
func (r rules) judgeResource(group detectors.Group) []detectors.Loop {
	polled, lockReads := r.polledObjects(group)
	whole := group.Of(ofResource)
	// Whichever of the two is proved first must stay, or a request would be counted in both.
	if slices.ContainsFunc(whole, detectors.Loop.Proved) {
		return whole
	}
	if len(whole) == 0 || slices.ContainsFunc(polled, detectors.Loop.Proved) {
		return polled
	}
	allReads := whole[0].Count()
	if 2*(detectors.Total(polled)+lockReads) > allReads {
		return polled
	}
	perMinute := r.manyPerMinute
	// A cache saves less if objects are seldom read twice, so that takes a higher rate.
	if allReads < 2*int64(whole[0].Variants()) {
		const readOnceFactor = 4
		perMinute *= readOnceFactor
	}
	if many := r.AtPace(perMinute).Each(whole); many != nil {
		return many
	}
	return polled
}

// polledObjects returns the loops of the objects that are read too often. It also returns
// the number of reads of objects that their renewals show to be locks.
func (r rules) polledObjects(group detectors.Group) (polled []detectors.Loop, lockReads int64) {
	// The control plane, and all of a component's replicas together, are allowed this many times the rate of one pod.
	const factor = 10
	allReplicas := r.Persistence
	allReplicas.PerMinute *= factor
	renewals := group.Of(lockRenewal)
	for _, loop := range group.Of(ofObject) {
		var isFault bool
		switch {
		case kube.IsControlPlane(loop.Caller()):
			isFault = meets(r.AtPace(factor*r.PerMinute), loop)
		case isRenewed(loop, renewals):
			isFault = meets(r.lockRule(), loop)
			lockReads += loop.Count()
		default:
			isFault = meets(r.AtPace(r.PerMinute), loop) || loop.Caller() != kube.Kubelet && meets(allReplicas, loop)
		}
		if isFault {
			polled = append(polled, loop)
		}
	}
	return polled, lockReads
}

func meets(rule detectors.Persistence, loop detectors.Loop) bool {
	return rule.Together([]detectors.Loop{loop}) != nil
}

// isRenewed reports whether the object of a loop is also that of one of the renewals.
func isRenewed(loop detectors.Loop, renewals []detectors.Loop) bool {
	return slices.ContainsFunc(renewals, func(renewal detectors.Loop) bool {
		return renewal.Get(detectors.Name) == loop.Get(detectors.Name) && renewal.Get(detectors.Namespace) == loop.Get(detectors.Namespace)
	})
}

const expected = "What a component needs often, it keeps in a cache that a watch keeps current."

func describe(f *detectors.Finding, loops []detectors.Loop) {
	what, _ := wording.ObjectKinds(f.Targets)
	objects := wording.Objects(f.Targets)
	switch busiest := loops[0]; busiest.Pattern {
	case discovery:
		what = "API discovery"
	case ofResource:
		what = wording.Resources(f)
		objects = wording.Estimate(busiest.Variants()) + " different " + objects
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
	case ofResource:
		return "Read " + loop.Get(detectors.Resource) + " from an informer's cache, narrowed by a label selector if they are many. " +
			"With controller-runtime, check that the type is not excluded from the cache."
	}
	return "Watch the object, with the field selector metadata.name, and read it from that cache."
}
