package runner_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// scanned reads each piece on its own, as the intake reads each request.
func scanned(t *testing.T, pieces ...string) report.Scan {
	t.Helper()
	scanner, err := runner.NewScanner(builtin.All(), config.Config{})
	expect.OK(t, err)
	for _, piece := range pieces {
		recording, err := ingest.Read(t.Context(), []string{"-"}, ingest.Options{Cluster: "c", Stdin: strings.NewReader(piece)})
		expect.OK(t, err)
		expect.OK(t, recording.Batches(func(cluster string, next *auditsiftv1.Batch) error {
			scanner.Add(cluster, next)
			return nil
		}))
		recording.Close()
	}
	return scanner.Finish()
}

func judged(t *testing.T, pieces ...string) []*detectors.Finding {
	t.Helper()
	findings := scanned(t, pieces...).Findings
	for _, f := range findings {
		// A copy in another batch counts twice among the cluster's requests.
		if f.Waste != nil {
			f.Waste.Share = 0
		}
		for _, evidence := range f.Evidence {
			evidence.Line = 0
		}
	}
	return findings
}

func TestAnyOrderBatchingOrDuplicationGivesTheSameFindings(t *testing.T) {
	folder := t.TempDir()
	_, err := synth.WriteDemo(folder, synth.Start)
	expect.OK(t, err)
	var lines []string
	for _, pattern := range []string{"*/*.log", "*/*/*.log"} {
		files, err := filepath.Glob(filepath.Join(folder, pattern))
		expect.OK(t, err)
		for _, file := range files {
			content, err := os.ReadFile(file)
			expect.OK(t, err)
			lines = slices.AppendSeq(lines, strings.Lines(string(content)))
		}
	}
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	want := judged(t, strings.Join(lines, ""))
	expect.Equal(t, "findings in order", len(want), 10)

	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, mixed := rand.New(rand.NewPCG(seed, 0)), slices.Clone(lines)
			for range random.IntN(len(lines)) {
				mixed = append(mixed, lines[random.IntN(len(lines))])
			}
			random.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
			var pieces []string
			for len(mixed) > 0 {
				size := min(len(mixed), 1+random.IntN(4<<seed*8))
				pieces, mixed = append(pieces, strings.Join(mixed[:size], "")), mixed[size:]
			}
			got := judged(t, pieces...)
			// The share is of the cluster's totals, in which a copy does count.
			for i, f := range got[:min(len(got), len(want))] {
				if f.Waste != nil {
					f.Waste.Share = want[i].Waste.GetShare()
				}
			}
			expect.Equal(t, "findings", got, want)
		})
	}
}

func TestGuessedYearDoesNotMoveTheClock(t *testing.T) {
	log := &synth.Log{Origin: synth.Start.AddDate(-5, 0, 0)}
	log.Repeat(0, time.Minute, 20, synth.Call{User: "a/b", Verb: "get", Resource: "pods", Name: "p", Code: 404})
	var klog strings.Builder
	for minute := range 20 {
		fmt.Fprintf(&klog, "I0512 14:%02d:00.000000       1 main.go:1] working\n", minute)
	}
	expect.Equal(t, "state", judged(t, log.String(), klog.String())[0].State, "active")
}

func TestGivenLabelsWinAndRuleOutBlindSpots(t *testing.T) {
	scanner, err := runner.NewScanner(builtin.All(), config.Config{})
	expect.OK(t, err)
	scanner.Add("eks", &auditsiftv1.Batch{Labels: map[string]string{"version": "given"}})
	scanner.Add("eks", &auditsiftv1.Batch{InferredLabels: map[string]string{"version": "inferred", "distribution": "eks"}})
	scanner.Add("unknown", new(auditsiftv1.Batch))
	clusters := scanner.Finish().Clusters
	expect.Equal(t, "labels", clusters[0].Labels, map[string]string{"version": "given", "distribution": "eks"})
	expect.Lacks(t, clusters[0].BlindSpots, "degraded-on-transient-error")
	expect.Contains(t, clusters[1].BlindSpots, "degraded-on-transient-error")
}
