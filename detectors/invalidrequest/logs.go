package invalidrequest

import (
	"cmp"
	"fmt"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

// podLogRule finds the same fault in the errors that pods log, for input that has no audit log.
func podLogRule(settings detectors.Settings) podlog.Rule {
	return podlog.Rule{
		Detector:    name,
		Key:         lineKey,
		IsFault:     podlog.APIErrorPersistence(settings).IsFault,
		SearchWords: searchWords,
		Describe:    describeLines,
	}
}

// lineKey counts each rejection of each object as a message of its own.
func lineKey(line podlog.Line) podlog.Key {
	// Kubernetes' own controllers only send what someone's workload tells them to.
	if !line.Is(podlog.Invalid) || line.IsFromKubernetes() {
		return podlog.Key{}
	}
	return podlog.Key{Component: line.Component, Variant: line.Template + "\n" + rejectedName(line)}
}

// rejectedName returns the name of the object that was rejected, without any part that is generated for each try.
func rejectedName(line podlog.Line) string {
	return kube.WorkloadOfPod(line.Parts(podlog.Invalid)["name"])
}

func searchWords(m podlog.Message) []string {
	return append(podlog.TemplateLiterals(m.Latest().Template), rejectedName(m.Latest()))
}

func describeLines(f *detectors.Finding, verdict podlog.Verdict) {
	last := verdict.Faults[0].Latest()
	f.Title = fmt.Sprintf("%s keeps sending requests for %s that cannot succeed",
		wording.ShortComponent(f.Component), cmp.Or(wording.Resources(f), "an object"))
	f.Actual = fmt.Sprintf("%s keeps logging that the API server rejects its request: %s. The last says: %s",
		f.Component, podlog.LineRate(f), podlog.Excerpt(last.Message))
	f.Expected = expected
	f.Fix = remedyFor(&detectors.Request{Message: last.Parts(podlog.Invalid)["answer"]})
}
