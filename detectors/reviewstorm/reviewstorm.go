// Package reviewstorm finds components that do not cache access or token reviews.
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
	Thresholds: append(detectors.Persistence{MinRequests: 100, MinDuration: 3 * time.Minute, MinMinutes: 6, PerMinute: 20, MaxPause: 5 * time.Minute}.Thresholds(),
		detectors.CountThreshold("blindPerMinute", 60, "perMinute for reviews whose question is not logged, and for /metrics")),
	NewState: func(settings detectors.Settings) detectors.State {
		rule := rules{settings.Persistence(), settings.Count("blindPerMinute")}
		return detectors.Tally{
			Patterns: []*detectors.Pattern{delegated, asked, unaskedSelf, token},
			Rule:     rule.Persistence, Judge: rule.judge, Describe: describe, Ordinary: true, Timeless: true,
		}.NewState()
	},
}

// question is what a review asks, in a few words. It is empty without a body.
var question = detectors.NewField(`.requestObject.spec // {} | [.user, .namespace, (.resourceAttributes // .nonResourceAttributes | .verb, .group, .resource, .subresource, .namespace, .name, .path)]`+
	` | map(select(. != null and . != "")) | join(" ")`, readQuestion).ShownAs(detectors.Name)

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
	a := cmp.Or(spec.ResourceAttributes, spec.NonResourceAttributes, new(attributes))
	words := []string{spec.User, spec.Namespace, a.Verb, a.Group, a.Resource, a.Subresource, a.Namespace, a.Name, a.Path}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

var (
	caller = []detectors.Field{detectors.Caller}
	kind   = []detectors.Field{detectors.APIGroup, detectors.Resource}

	ofOthers = detectors.Resource.Is("subjectaccessreviews", "localsubjectaccessreviews")
	ofSelf   = detectors.Resource.Is("selfsubjectaccessreviews", "selfsubjectrulesreviews", "selfsubjectreviews")
	answered = detectors.All(detectors.Succeeded(), detectors.Not(detectors.ReviewPath.Under("/healthz", "/readyz", "/livez")))

	delegated   = &detectors.Pattern{Match: detectors.All(ofOthers, detectors.Succeeded()), Object: kind, Group: caller, Also: true, Excuses: true}
	asked       = &detectors.Pattern{Match: detectors.All(detectors.Any(ofOthers, ofSelf), answered, detectors.Not(question.Is(""))), Object: append([]detectors.Field{question}, kind...), Group: caller}
	unaskedSelf = &detectors.Pattern{Match: detectors.All(ofSelf, answered), Object: kind, Group: caller}
	token       = &detectors.Pattern{Match: detectors.All(detectors.Resource.Is("tokenreviews"), answered), Object: kind, Group: caller}
)

type rules struct {
	detectors.Persistence
	blindPace int
}

func (r rules) judge(group detectors.Group) (faults []detectors.Loop) {
	blind, questions := r.AtPace(r.blindPace), group.Of(asked)
	for i, loop := range questions {
		rule := r.AtPace(r.PerMinute)
		if strings.Contains(loop.Get(question), " /metrics") {
			rule = blind
		}
		faults = append(faults, rule.Each(questions[i:i+1])...)
	}
	// Callers whose questions differ, or may, bring different tokens.
	if 2*(detectors.Total(group.Of(delegated))-detectors.Total(faults)) < detectors.Total(group.Of(token)) {
		faults = append(faults, blind.Each(group.Of(token))...)
	}
	return append(faults, blind.Each(group.Of(unaskedSelf))...)
}

func describe(f *detectors.Finding, loops []detectors.Loop) {
	f.Title = fmt.Sprintf("%s keeps sending %s without caching the answers", wording.ShortComponent(f.Component), wording.Resources(f))
	f.Actual = fmt.Sprintf("%s sends %s: %s.", f.Component, wording.Resources(f), wording.RequestRate(f))
	if questions := (detectors.Group{Loops: loops}).Of(asked); len(questions) > 0 {
		f.Actual += fmt.Sprintf(" It asks %q %s.", questions[0].Get(question), wording.Count(questions[0].Count(), "time"))
	} else {
		f.Actual += " The log does not show what they ask, but the pace is far above what a cache lets through."
	}
	f.Expected = "The answer to a review is reused for at least a few seconds."
	f.Fix = wording.Sentences(loops, func(loop detectors.Loop) string {
		switch {
		case loop.Pattern == token:
			return "Cache each token's result, keyed by a hash of the token, as CacheTTL of DelegatingAuthenticatorConfig does."
		case strings.HasPrefix(loop.Get(detectors.Resource), "self"):
			return "Check the component's own permissions once at start-up, or just make the request and handle a 403."
		}
		return "Cache each decision, keyed by user and attributes, as AllowCacheTTL and DenyCacheTTL of DelegatingAuthorizerConfig do."
	})
}
