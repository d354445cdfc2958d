// Package informerfailing provides the detector informer-failing, which finds informers that
// keep failing to list or watch. The rule is in explain.txt.
//
// It is the simplest kind of detector of pod logs, and a good one to copy: lineKey says which
// lines to count, and describe words the finding.
package informerfailing

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

//go:embed explain.txt
var doc string

const name = "informer-failing"

// Detector is informer-failing.
var Detector = &detectors.Detector{
	Name:       name,
	Doc:        doc,
	Need:       podlog.Need(),
	Thresholds: defaults.Thresholds(),
	NewState:   newState,
}

// PerMinute is 1 because an informer that fails tries again within a minute. Single failures
// that are some minutes apart have each been followed by a success.
var defaults = podlog.Persistence{
	MinLines:    8,
	MinMinutes:  8,
	MinDuration: podlog.DefaultPersistence().MinDuration,
	Lasting:     podlog.DefaultPersistence().Lasting,
	PerMinute:   1,
}

func newState(settings detectors.Settings) detectors.State {
	return podlog.Rule{
		Detector:    name,
		Key:         lineKey,
		IsFault:     defaults.Configured(settings).IsFault,
		SearchWords: searchWords,
		Describe:    describe,
	}.NewState()
}

// reportedElsewhere are the reasons for a failure that forbidden-loop and not-found-loop report.
const reportedElsewhere = podlog.Forbidden | podlog.Unauthorized | podlog.APINotServed

var (
	// errorField captures the quoted error of a structured line.
	errorField = regexp.MustCompile(`\berr(?:or)?="((?:[^"\\]|\\.)*)`)
	// laterFields matches the fields that client-go logs after the error. In a line that was
	// written as JSON the error has no quotes, so only these show where it ends.
	laterFields = regexp.MustCompile(` (?:logger|reflector|type)=.*`)
)

// lineKey counts a component's failures by their reason, with the type that is watched as the object.
func lineKey(line podlog.Line) podlog.Key {
	if !line.Is(podlog.InformerFailure) || line.Is(reportedElsewhere) {
		return podlog.Key{}
	}
	parts := line.Parts(podlog.InformerFailure)
	reason := laterFields.ReplaceAllString(parts["answer"], "")
	if field := errorField.FindStringSubmatch(line.Message); field != nil {
		reason = cmp.Or(podlog.Parts(podlog.InformerFailure, field[1])["answer"], reason)
	}
	return podlog.Key{Component: line.Component, Template: podlog.Template(reason), Object: parts["type"]}
}

func searchWords(m podlog.Message) []string {
	// "ailed to" matches both "Failed to watch" and "failed to list".
	return append(podlog.TemplateLiterals(m.Template), "ailed to")
}

func describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	types := fault.BusiestObjects()
	last := fault.Latest()
	f.Title = fmt.Sprintf("%s cannot list or watch %s: %s", wording.ShortComponent(f.Component), types[0], podlog.ShortTemplate(f.Template))
	f.Actual = fmt.Sprintf("The informers of %s for %s keep failing, so it works from a stale cache or from none: %s. The last says: %s",
		f.Component, wording.List(types, 3), podlog.LineRate(f), podlog.Excerpt(last.Message))
	f.Expected = "An informer lists once and then follows changes. It fails only while the API server is away."
	f.Fix = remedy(last)
}

func remedy(last podlog.Line) string {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(last.Message, word) })
	}
	switch {
	case has("conversion webhook"):
		return "Restore the conversion webhook of that custom resource, or correct spec.conversion in its definition."
	case has("unmarshal", "decode", "ReadString", "cannot parse", "no kind "):
		return "A stored object does not fit the client's type. Correct that object or update the type, and tighten the schema so " +
			"that it cannot happen again."
	case has("x509", "tls:"):
		return "The client does not trust the API server's certificate. Check the CA bundle and the server name that it is given."
	case has("Too large resource version"):
		return "The informer asks for a resourceVersion that the server does not have, as after an etcd restore. " +
			"Restart it, and update client-go, which then lists afresh."
	case has("unable to handle the request"):
		return "The aggregated API server for that type does not answer. Restore it, or delete its APIService."
	case last.Is(podlog.ConnectionFailure):
		return "The pod cannot reach the API server, or its lists time out, while others work. Check its network policy and node, " +
			"and page or filter a large list."
	}
	return "Mend what the error names. Until then the component does not see changes to that type."
}
