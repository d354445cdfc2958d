// Package reviewstorm provides the detector review-storm, which finds components that
// keep asking the API server the same access or token question instead of caching the
// answer. The rule is in explain.txt. Start reading at rules.judge.
package reviewstorm

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

// Detector is review-storm.
var Detector = &detectors.Detector{
	Name: "review-storm",
	Doc:  doc,
	Need: kube.NeedReviewBodies(),
	Thresholds: append(defaults.Thresholds(),
		detectors.CountThreshold("blindPerMinute", 60, "perMinute for reviews whose question is not logged, and for /metrics"),
	),
	NewState: newState,
}

var defaults = detectors.Persistence{
	MinRequests: 100,
	MinDuration: 3 * time.Minute,
	MinMinutes:  6,
	PerMinute:   20,
	MaxPause:    5 * time.Minute,
}

func newState(settings detectors.Settings) detectors.State {
	r := rules{Persistence: settings.Persistence(), blindPerMinute: settings.Count("blindPerMinute")}
	return detectors.Tally{
		Patterns: []*detectors.Pattern{delegated, withQuestion, selfWithoutQuestion, token},
		Rule:     r.Persistence,
		Judge:    r.judge,
		Describe: describe,
		Ordinary: true,
		Timeless: true,
	}.NewState()
}

// question is what an access review asks, in a few words. It is empty if the body was not logged.
var question = detectors.NewField(questionJQ, readQuestion).ShownAs(detectors.Name)

// questionJQ does in a reproduce command what readQuestion does here.
const questionJQ = `.requestObject.spec // {} | [.user, .namespace, ` +
	`(.resourceAttributes // .nonResourceAttributes | .verb, .group, .resource, .subresource, .namespace, .name, .path)]` +
	` | map(select(. != null and . != "")) | join(" ")`

func readQuestion(r *detectors.Request) string {
	type attributes struct{ Verb, Group, Resource, Subresource, Namespace, Name, Path string }
	var review struct {
		Spec struct {
			User, Namespace                           string
			ResourceAttributes, NonResourceAttributes *attributes
		}
	}
	if len(r.RequestBody) == 0 || json.Unmarshal(r.RequestBody, &review) != nil {
		return ""
	}
	spec := review.Spec
	asked := cmp.Or(spec.ResourceAttributes, spec.NonResourceAttributes, new(attributes))
	words := []string{
		spec.User, spec.Namespace,
		asked.Verb, asked.Group, asked.Resource, asked.Subresource, asked.Namespace, asked.Name, asked.Path,
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

var (
	byCaller   = []detectors.Field{detectors.Caller}
	reviewType = []detectors.Field{detectors.APIGroup, detectors.Resource}

	ofOthers = detectors.Resource.Is("subjectaccessreviews", "localsubjectaccessreviews")
	ofSelf   = detectors.Resource.Is("selfsubjectaccessreviews", "selfsubjectrulesreviews", "selfsubjectreviews")
	// answered leaves out the reviews of health paths, which health-check-review reports.
	answered = detectors.All(detectors.Succeeded(), detectors.Not(detectors.ReviewPath.Under("/healthz", "/readyz", "/livez")))

	// delegated counts all the reviews that a component makes on behalf of its own callers.
	// They are no fault, and only show how many callers it serves.
	delegated = &detectors.Pattern{
		Match:   detectors.All(ofOthers, detectors.Succeeded()),
		Object:  reviewType,
		Group:   byCaller,
		Also:    true,
		Excuses: true,
	}
	// withQuestion counts the repeats of each question.
	withQuestion = &detectors.Pattern{
		Match:  detectors.All(detectors.Any(ofOthers, ofSelf), answered, detectors.Not(question.Is(""))),
		Object: append([]detectors.Field{question}, reviewType...),
		Group:  byCaller,
	}
	// selfWithoutQuestion counts a component's reviews of itself that were logged without a body.
	selfWithoutQuestion = &detectors.Pattern{Match: detectors.All(ofSelf, answered), Object: reviewType, Group: byCaller}
	// token counts TokenReviews, whose question is never known.
	token = &detectors.Pattern{Match: detectors.All(detectors.Resource.Is("tokenreviews"), answered), Object: reviewType, Group: byCaller}
)

// rules holds the detector's thresholds.
type rules struct {
	detectors.Persistence
	blindPerMinute int
}

// judge returns those of one component's loops of reviews that are too fast for it to have a cache.
func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	blind := r.AtPace(r.blindPerMinute)
	questions := group.Of(withQuestion)
	for i, loop := range questions {
		rule := r.AtPace(r.PerMinute)
		if strings.Contains(loop.Get(question), " /metrics") {
			rule = blind
		}
		faults = append(faults, rule.Each(questions[i:i+1])...)
	}
	// Access reviews that are not known to be repeats suggest many different callers, who
	// bring different tokens. Token reviews count only if they are over twice as many.
	variedReviews := detectors.Total(group.Of(delegated)) - detectors.Total(faults)
	tokenReviews := group.Of(token)
	if detectors.Total(tokenReviews) > 2*variedReviews {
		faults = append(faults, blind.Each(tokenReviews)...)
	}
	return append(faults, blind.Each(group.Of(selfWithoutQuestion))...)
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	f.Title = fmt.Sprintf("%s keeps sending %s without caching the answers", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s sends %s: %s.", f.Component, wording.Resources(f), wording.RequestRate(f))
	questions := detectors.Group{Loops: loops}.Of(withQuestion)
	if len(questions) > 0 {
		f.Actual += fmt.Sprintf(" It asks %q %s.", questions[0].Get(question), wording.Count(questions[0].Count(), "time"))
	} else {
		f.Actual += " The log does not show what they ask, but the pace is far above what a cache lets through."
	}
	f.Expected = "The answer to a review is reused for at least a few seconds."
	f.Fix = wording.Sentences(loops, remedy)
}

func remedy(loop detectors.Loop) string {
	switch {
	case loop.Pattern == token:
		return "Cache each token's result, keyed by a hash of the token, as CacheTTL of DelegatingAuthenticatorConfig does."
	case strings.HasPrefix(loop.Get(detectors.Resource), "self"):
		return "Check the component's own permissions once at start-up, or just make the request and handle a 403."
	}
	return "Cache each decision, keyed by user and attributes, as AllowCacheTTL and DenyCacheTTL of DelegatingAuthorizerConfig do."
}
