package healthreview_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
	"github.com/auditsift/auditsift/detectors/healthreview"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestProbesBesideNearMisses(t *testing.T) {
	for _, path := range []string{"/healthz", "/readyz", "/livez/ping"} {
		t.Run(path, func(t *testing.T) {
			log := new(synth.Log).Repeat(0, 30*time.Second, 20, synth.Review("ops/probed", path))
			for _, other := range []string{"/metrics", "/healthzone", "/api/healthz", "/apis/apps/v1"} {
				log.Repeat(0, 10*time.Second, 90, synth.Review("ops/probed", other))
			}
			for _, start := range []time.Duration{55 * time.Second, 10*time.Minute + 55*time.Second} {
				log.Repeat(start, time.Second, 10, synth.Review("ops/starts-twice", path))
			}
			for pod := range 8 {
				starting := synth.Review("ops/rolls-out", path)
				starting.Pod = fmt.Sprint("pod-", pod)
				log.Repeat(time.Duration(pod)*70*time.Second, time.Second, 3, starting)
			}
			result := detectortest.Run(t, healthreview.Detector, log.FS("audit.log"))
			f := result.One(t)
			expect.Equal(t, "component", f.Component, "ops/probed")
			expect.Equal(t, "count", f.Count, 20)
			expect.Contains(t, f.Fix, path)
			expect.Equal(t, "blind spots", len(result.BlindSpots), 0)
		})
	}
}

func TestBlindWithoutBodies(t *testing.T) {
	review := synth.Review("ops/probed", "/healthz")
	review.Request = ""
	result := detectortest.Run(t, healthreview.Detector, new(synth.Log).Repeat(0, 10*time.Second, 90, review).FS("audit.log"))
	result.Quiet(t)
	expect.Contains(t, result.BlindSpots, "90 of 90", "level: Request", "WriteRequestBodies")
}
