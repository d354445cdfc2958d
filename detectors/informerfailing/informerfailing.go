// Package informerfailing finds informers that cannot list or watch.
package informerfailing

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

//go:embed explain.txt
var doc string

const name = "informer-failing"

// Detector is informer-failing.
var Detector = &detectors.Detector{
	Name:       name,
	Doc:        doc,
	Need:       podlog.Need(),
	Thresholds: failing.Thresholds(),
	NewState: func(settings detectors.Settings) detectors.State {
		return podlog.Rule{Detector: name, Take: take, Judge: failing.With(settings).Holds, Words: words, Describe: describe}.NewState()
	},
}

// An informer that fails tries again within a minute, so single failures some minutes apart have each been followed by a success.
var failing = podlog.Persistence{
	MinLines:    8,
	MinMinutes:  8,
	MinDuration: podlog.Retried.MinDuration,
	Lasting:     podlog.Retried.Lasting,
	PerMinute:   1,
}

// reportedElsewhere are the reasons that other detectors know better.
const reportedElsewhere = logline.Forbidden | logline.Unauthorized | logline.APINotServed

var (
	errorField = regexp.MustCompile(`\berr(?:or)?="((?:[^"\\]|\\.)*)`)
	// laterFields are client-go's own, which end an error from JSON, since that has no quotes.
	laterFields = regexp.MustCompile(` (?:logger|reflector|type)=.*`)
)

func take(line podlog.Line) podlog.Key {
	if !line.Signs.Any(logline.InformerFailure) || line.Signs.Any(reportedElsewhere) {
		return podlog.Key{}
	}
	parts := line.Find(logline.InformerFailure)
	// A structured entry goes on with its other fields.
	reason := laterFields.ReplaceAllString(parts["answer"], "")
	if field := errorField.FindStringSubmatch(line.Message); field != nil {
		reason = cmp.Or(logline.Find(logline.InformerFailure, field[1])["answer"], reason)
	}
	return podlog.Key{Component: line.Component, Template: logline.Template(reason, ""), Object: parts["type"]}
}

func words(m *podlog.Message) []string { return append(logline.Literals(m.Template), "ailed to") }

func describe(f *detectors.Finding, verdict podlog.Verdict) {
	fault := verdict.Faults[0]
	types, last := fault.Busiest(), fault.Latest()
	f.Title = fmt.Sprintf("%s cannot list or watch %s: %s", wording.ShortComponent(f.Component), types[0], podlog.Gist(f.Template))
	f.Actual = fmt.Sprintf("The informers of %s for %s keep failing, so it works from a stale cache or from none: %s. The last says: %s",
		f.Component, wording.List(types, 3), podlog.Pace(f), podlog.Quote(last.Message))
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
	case last.Signs.Any(logline.ConnectionFailure):
		return "The pod cannot reach the API server, or its lists time out, while others work. Check its network policy and node, " +
			"and page or filter a large list."
	}
	return "Mend what the error names. Until then the component does not see changes to that type."
}
