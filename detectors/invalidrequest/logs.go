package invalidrequest

import (
	"cmp"
	"fmt"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/wording"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

func inLogs(settings detectors.Settings) *podlog.Rule {
	return &podlog.Rule{Detector: name, Take: takeLine, Judge: podlog.Quoted(settings).Holds, Words: lineWords, Describe: describeLines}
}

func takeLine(line podlog.Line) podlog.Key {
	// A stock controller sends what someone's workload says.
	if !line.Signs.Any(logline.Invalid) || line.IsFromStock() {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Variant: line.Template + "\n" + objectStem(line)}
}

// objectStem is the name of what was rejected, without any part that is generated for each try.
func objectStem(line podlog.Line) string {
	return kube.WorkloadOfPod(line.Find(logline.Invalid)["name"])
}

func lineWords(m *podlog.Message) []string {
	return append(logline.Literals(m.Last.Template), objectStem(m.Latest()))
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	last := verdict.Faults[0].Latest()
	f.Title = fmt.Sprintf("%s keeps sending requests for %s that cannot succeed",
		wording.ShortComponent(f.Component), cmp.Or(wording.Resources(f), "an object"))
	f.Actual = fmt.Sprintf("%s keeps logging that the API server rejects its request: %s. The last says: %s",
		f.Component, podlog.Pace(f), podlog.Quote(last.Message))
	f.Expected = expected
	f.Fix = remedyFor(&detectors.Request{Message: last.Find(logline.Invalid)["answer"]})
}
