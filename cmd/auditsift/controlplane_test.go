package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// `task e2e -- --record testdata` made these on a real control plane.
func TestControlPlaneRunsReplay(t *testing.T) {
	folder := filepath.Join("..", "..", "e2e")
	for _, level := range []string{"bodies", "metadata"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			stem := filepath.Join(folder, "testdata", level)
			content, err := os.ReadFile(stem + ".json")
			expect.OK(t, err)
			var planted []struct{ Detector, Component string }
			expect.OK(t, json.Unmarshal(content, &planted))

			var want, got []string
			for _, fault := range planted {
				want = append(want, fault.Detector+" "+fault.Component)
			}
			for _, f := range scanned(t, stem+".log.gz", "--config", filepath.Join(folder, "thresholds.yaml")) {
				got = append(got, f.Detector+" "+f.Component)
			}
			expect.Equal(t, "findings", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
		})
	}
}
