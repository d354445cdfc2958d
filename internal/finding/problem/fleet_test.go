package problem_test

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/synth"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const detector = "not-found-loop"

func at(offset time.Duration) *timestamppb.Timestamp { return timestamppb.New(synth.Start.Add(offset)) }

// fleet's clusters report for a day.
type fleet struct {
	clusters []*auditsiftv1.Cluster
	findings []*auditsiftv1.Finding
}

// add takes labels as "key=value key=value", and returns the clusters that are healthy.
func (f *fleet) add(affected, healthy int, labels string) []*auditsiftv1.Cluster {
	for i := range affected + healthy {
		parsed := map[string]string{}
		for pair := range strings.FieldsSeq(labels) {
			key, value, _ := strings.Cut(pair, "=")
			parsed[key] = value
		}
		if cluster := f.addCluster(parsed); i < affected {
			f.plant(cluster, detector, "ops/driver")
		}
	}
	return f.clusters[len(f.clusters)-healthy:]
}

func (f *fleet) addCluster(labels map[string]string) *auditsiftv1.Cluster {
	cluster := &auditsiftv1.Cluster{
		Name: fmt.Sprint("c", len(f.clusters)), Labels: labels, Detectors: []string{detector}, FirstEvent: at(0), LastEvent: at(24 * time.Hour),
	}
	f.clusters = append(f.clusters, cluster)
	return cluster
}

func (f *fleet) plant(cluster *auditsiftv1.Cluster, detector, component string) *auditsiftv1.Finding {
	planted := &auditsiftv1.Finding{
		Component: component, Severity: auditsiftv1.SeverityWarning, State: auditsiftv1.StateActive, Labels: maps.Clone(cluster.Labels),
		Count: 100, FirstSeen: at(10 * time.Hour), LastSeen: at(12 * time.Hour),
	}
	finding.Identify(planted, cluster.Name, detector)
	f.findings = append(f.findings, planted)
	return planted
}

func (f *fleet) problems() []problem.Problem { return problem.Group(f.findings, f.clusters) }
