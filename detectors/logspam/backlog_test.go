package logspam_test

import (
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/logspam"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// A shipper that starts on a node reads each file to its end before the next, in any order.
func TestBacklogCountsOnceWhateverTheOrderOfItsFiles(t *testing.T) {
	const linesInAFile = 36_000
	file := func(pod string, from time.Duration) *auditsiftv1.Batch {
		batch := new(auditsiftv1.Batch)
		for at := from; len(batch.Events) < linesInAFile; at += time.Second / 10 {
			batch.Events = append(batch.Events, &detectors.Event{TimeMicros: synth.Start.Add(at).UnixMicro(), Log: &auditsiftv1.LogLine{
				Component: "shop/proxy", Pod: pod, Level: auditsiftv1.LogLevel_LOG_LEVEL_WARNING, Message: "no route", Template: "no route",
			}})
		}
		return batch
	}
	scanner, err := runner.NewScanner([]*detectors.Detector{logspam.Detector}, config.Config{})
	expect.OK(t, err)
	current, otherReplica, rotated := file("proxy-0", time.Hour), file("proxy-1", time.Hour), file("proxy-0", 0)
	for _, batch := range []*auditsiftv1.Batch{current, otherReplica, rotated, rotated} {
		scanner.Add("c", batch)
	}
	expect.Equal(t, "count", scanner.Finish().Findings[0].Count, 3*linesInAFile)
}
