package rules

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/config/yamlfile"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Example is some events, and what a rule should make of them.
type Example struct {
	Name   string  `yaml:"name"`
	Events []event `yaml:"events"`
	Expect string  `yaml:"expect"`
	// These, if set, are the finding's.
	Component string `yaml:"component"`
	Count     int    `yaml:"count"`
	Title     string `yaml:"title"`

	place yamlfile.Place
}

// The values of expect.
const (
	expectQuiet   = "quiet"
	expectFinding = "finding"
)

func (e *Example) check(place yamlfile.Place) error {
	switch e.place = place; {
	case e.Name == "":
		return place.Errorf("an example needs a name")
	case len(e.Events) == 0:
		return place.At("events").Errorf("an example needs events")
	case e.Expect != expectQuiet && e.Expect != expectFinding:
		return place.At("expect").Errorf("an example needs expect: quiet or expect: finding")
	case e.Expect == expectQuiet && (e.Component+e.Title != "" || e.Count != 0):
		return place.At("expect").Errorf("component, count and title go with expect: finding")
	}
	for i, each := range e.Events {
		if err := each.check(place.At("events").Item(i)); err != nil {
			return err
		}
	}
	return nil
}

// Try runs an example as scan would a log, with no config. The failure, which is
// empty if it passes, says where it is written, what it wanted and what it got.
func (r *Rule) Try(ctx context.Context, example Example) (failure string, err error) {
	result, err := r.scan(ctx, example.Events)
	if err != nil {
		return "", example.place.Errorf("cannot run the example: %w", err)
	}
	if example.isMetBy(result.Findings) && len(result.BlindSpots) == 0 {
		return "", nil
	}
	wanted, got := "no finding", []string{}
	if example.Expect == expectFinding {
		wanted = describeFinding(example.Component, int64(example.Count), oneLine(example.Title))
	}
	for _, f := range result.Findings {
		got = append(got, describeFinding(f.Component, f.Count+f.UnlistedCount, f.Title))
	}
	if len(got) == 0 {
		got = append(got, "no finding")
	}
	for _, spot := range result.BlindSpots {
		got = append(got, "a blind spot: "+spot.Reason)
	}
	return fmt.Sprintf("%s\nwanted %s\ngot    %s", example.place, wanted, text.List(got, 5)), nil
}

func (r *Rule) scan(ctx context.Context, events []event) (report.Scan, error) {
	var log bytes.Buffer
	for i, each := range events {
		if err := each.write(&log, i); err != nil {
			return report.Scan{}, err
		}
	}
	scanner, err := runner.NewScanner([]*detectors.Detector{r.Detector}, config.Config{})
	if err != nil {
		return report.Scan{}, err
	}
	recording, err := ingest.Read(ctx, []string{"-"}, ingest.Options{Cluster: "example", Stdin: &log})
	if err != nil {
		return report.Scan{}, err
	}
	defer recording.Close()
	err = recording.Batches(func(cluster string, next *auditsiftv1.Batch) error {
		scanner.Add(cluster, next)
		return nil
	})
	return scanner.Finish(), err
}

func (e *Example) isMetBy(findings []*detectors.Finding) bool {
	if e.Expect == expectQuiet || len(findings) != 1 {
		return e.Expect == expectQuiet && len(findings) == 0
	}
	f := findings[0]
	return (e.Component == "" || e.Component == f.Component) && (e.Title == "" || oneLine(e.Title) == f.Title) &&
		(e.Count == 0 || int64(e.Count) == f.Count+f.UnlistedCount)
}

func describeFinding(component string, count int64, title string) string {
	words := []string{"one finding"}
	if component != "" {
		words = append(words, "on "+component)
	}
	if count != 0 {
		words = append(words, "of "+text.Count(count, "request"))
	}
	if title != "" {
		words = append(words, fmt.Sprintf("titled %q", title))
	}
	return strings.Join(words, " ")
}
