package baseline

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

type change = func(*auditsiftv1.Finding)

func loop(count int64, span time.Duration, changes ...change) *auditsiftv1.Finding {
	f := &auditsiftv1.Finding{
		Component: "a/b", Severity: "warning", Count: count, FirstSeen: timestamppb.New(synth.Start), LastSeen: timestamppb.New(synth.Start.Add(span)),
		Targets: []*auditsiftv1.Target{{Verb: "get", Resource: "pods", Namespace: "e2e-1", Name: "x"}},
	}
	for _, change := range changes {
		change(f)
	}
	return f
}

func TestWhatIsMarkedlyWorse(t *testing.T) {
	type findings = []*auditsiftv1.Finding
	critical := func(f *auditsiftv1.Finding) { f.Severity = "critical" }
	renamed := func(f *auditsiftv1.Finding) { f.Targets[0].Namespace, f.Targets[0].Name = "e2e-2", "y" }
	deletes := func(f *auditsiftv1.Finding) { f.Targets[0].Verb = "delete" }
	abridged := func(f *auditsiftv1.Finding) { f.UnlistedTargets, f.UnlistedCount = 1, 60 }
	undated := func(f *auditsiftv1.Finding) { f.FirstSeen, f.LastSeen = nil, nil }
	usual := findings{loop(61, time.Hour)}
	for name, test := range map[string]struct {
		before findings
		now    *auditsiftv1.Finding
		worse  string
	}{
		"a longer run":                {usual, loop(601, 10*time.Hour), ""},
		"twice the rate":              {usual, loop(121, time.Hour), "its rate rose from 60 to 120 requests an hour"},
		"just under twice":            {usual, loop(120, time.Hour), ""},
		"faster in a shorter run":     {usual, loop(51, 10*time.Minute), "its rate rose from 60 to 300 requests an hour"},
		"a few more":                  {usual, loop(25, 10*time.Minute), ""},
		"a brief burst":               {findings{loop(6001, time.Hour)}, loop(150, 2*time.Second), ""},
		"a burst that goes on":        {findings{loop(51, 10*time.Second)}, loop(3001, 10*time.Minute), ""},
		"unlisted requests count":     {usual, loop(61, time.Hour, abridged), "its rate rose from 60 to 120 requests an hour"},
		"no times in the baseline":    {findings{loop(5, 0, undated)}, loop(500, time.Hour), ""},
		"the fastest cluster decides": {findings{usual[0], loop(100, time.Hour)}, loop(150, time.Hour), ""},
		"more severe":                 {usual, loop(61, time.Hour, critical), "its severity rose from warning to critical"},
		"less severe":                 {findings{loop(61, time.Hour, critical)}, loop(61, time.Hour), ""},
		"generated names":             {usual, loop(61, time.Hour, renamed), ""},
		"another verb":                {usual, loop(61, time.Hour, deletes), "it now includes delete pods"},
		"a kind that may be unlisted": {findings{loop(61, time.Hour, abridged)}, loop(61, time.Hour, deletes), ""},
	} {
		for _, old := range test.before {
			finding.Identify(old, "run-1", "d")
		}
		finding.Identify(test.now, "run-2", "d")
		want := Verdict{Status: Known}
		if test.worse != "" {
			want = Verdict{Worse, []string{test.worse}}
		}
		expect.Equal(t, name, (&Baseline{test.before}).Compare(findings{test.now}).Of(test.now), want)
	}
}
