package runner

import (
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/bootstrapremoval"
	"github.com/auditsift/auditsift/detectors/internal/engine"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// That bootstrap had not ended rests on no other API server's log saying so.
func TestVerdictFromAbsenceWaitsForSilence(t *testing.T) {
	configured, err := engine.New([]*detectors.Detector{bootstrapremoval.Detector}, config.Config{})
	expect.OK(t, err)
	arrival := time.Now()
	for endOfInput, wait := range map[bool]time.Duration{true: closedSilence, false: detectors.Disorder} {
		c := &claim{Configured: configured.Detectors[0], clusters: map[string]*watched{}}
		c.observe("a", configured.Prepare(&auditsiftv1.Batch{EndOfInput: endOfInput, Events: []*detectors.Event{
			{TimeMicros: 1e15, Request: &detectors.Request{Counted: true, Verb: "get", Resource: "configmaps", Namespace: "kube-system", Name: "bootstrap", Code: 404}},
			{TimeMicros: 1e15 + 1e6, Request: &detectors.Request{Counted: true, Verb: "delete", Resource: "machines", ApiGroup: "machine.openshift.io", Name: "x-master-0", Code: 200}},
		}}), 1, arrival)
		c.settleSilent(arrival.Add(wait - time.Second))
		expect.Equal(t, "found early", c.judge(), false)
		c.settleSilent(arrival.Add(wait + time.Second))
		expect.Equal(t, "found once settled", c.judge(), true)
	}
}
