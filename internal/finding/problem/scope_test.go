package problem_test

import (
	"slices"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func TestPlantedScope(t *testing.T) {
	var f fleet
	f.add(8, 1, "platform=aws version=4.13.8 kubernetes=1.26.7")
	f.add(6, 0, "platform=aws version=4.13.11 kubernetes=1.26.9")
	f.add(0, 20, "platform=aws version=4.14.2 kubernetes=1.27.6")
	f.add(0, 17, "platform=gcp version=4.13.8 kubernetes=1.26.7")
	f.add(0, 25, "platform=azure version=4.15.3 kubernetes=1.28.7")
	want := &auditsiftv1.Scope{
		Labels: map[string]string{"platform": "aws", "version": "4.13"}, Clusters: 15, Affected: 14, OtherClusters: 62,
		Text: "in 14 of 15 clusters with platform=aws and version=4.13; in none of the other 62",
	}
	expect.Equal(t, "scope", f.problems()[0].Scope, want)
	slices.Reverse(f.clusters)
	expect.Equal(t, "scope, with the clusters in another order", f.problems()[0].Scope, want)
}

func TestChoiceOfDescription(t *testing.T) {
	type group struct {
		affected, healthy int
		labels            string
	}
	for name, test := range map[string]struct {
		groups []group
		want   string
	}{
		"a fleet of two":     {[]group{{1, 0, "platform=aws"}, {0, 1, "platform=gcp"}}, ""},
		"two affected":       {[]group{{2, 0, "platform=aws"}, {0, 500, "platform=gcp"}}, ""},
		"could be chance":    {[]group{{3, 0, "platform=aws"}, {0, 3, "platform=gcp"}}, ""},
		"everywhere":         {[]group{{30, 0, "platform=aws"}, {30, 0, "platform=gcp"}}, ""},
		"a little more":      {[]group{{800, 0, "platform=aws"}, {150, 50, "platform=gcp"}}, ""},
		"on two platforms":   {[]group{{20, 0, "platform=aws"}, {15, 0, "platform=gcp"}, {0, 60, "platform=azure"}}, ""},
		"the rest unlabeled": {[]group{{20, 0, "platform=aws"}, {0, 60, "version=4.13"}, {0, 60, "platform="}}, ""},
		"a small fleet": {
			[]group{{4, 0, "platform=aws"}, {0, 5, "platform=gcp"}},
			"in 4 of 4 clusters with platform=aws; in none of the other 5",
		},
		"a second label that is barely better": {
			[]group{{12, 0, "platform=aws tier=prod"}, {0, 1, "platform=aws tier=test"}, {0, 30, "platform=gcp tier=prod"}},
			"in 12 of 13 clusters with platform=aws; in none of the other 30",
		},
		"one patch": {
			[]group{{8, 0, "version=4.13.8"}, {0, 8, "version=4.13.9"}, {0, 20, "version=4.14.1"}},
			"in 8 of 8 clusters with version=4.13.8; in none of the other 28",
		},
		"a patch that is barely better": {
			[]group{{8, 0, "version=v1.29.3-eks-1"}, {0, 1, "version=1.29"}, {1, 19, "version=v1.30.1"}},
			"in 8 of 9 clusters with version=1.29; in 1 of the other 20",
		},
		"missing labels": {
			[]group{{9, 0, "platform=aws version=4.13"}, {0, 9, "platform=aws version=4.14"}, {0, 9, "platform=gcp version=4.13"}, {0, 2, "platform=gcp"}, {1, 5, "platform=aws"}},
			"in 9 of 9 clusters with platform=aws and version=4.13; in none of the other 20; and in 1 cluster whose labels do not tell",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var f fleet
			for _, g := range test.groups {
				f.add(g.affected, g.healthy, g.labels)
			}
			expect.Equal(t, "scope", f.problems()[0].Scope.GetText(), test.want)
		})
	}
}

func TestWhichClustersCouldHaveShownIt(t *testing.T) {
	blind := func(detector, reason string) func(*auditsiftv1.Cluster) {
		return func(c *auditsiftv1.Cluster) {
			c.BlindSpots = []*auditsiftv1.BlindSpot{{Detector: detector, Reason: reason}}
		}
	}
	for name, test := range map[string]struct {
		change func(*auditsiftv1.Cluster)
		others int64
	}{
		"blind":            {blind(detector, "it needs audit events"), 19},
		"blind to another": {blind("watch-leak", "it needs watches"), 20},
		"at a memory cap":  {blind(detector, problem.MemoryCapReason+" and let go of 3 keys"), 20},
		"not judged":       {func(c *auditsiftv1.Cluster) { c.Detectors = []string{"watch-leak"} }, 19},
		"silent before":    {func(c *auditsiftv1.Cluster) { c.LastEvent = at(9 * time.Hour) }, 19},
		"silent meanwhile": {func(c *auditsiftv1.Cluster) { c.LastEvent = at(11 * time.Hour) }, 20},
		"joined after":     {func(c *auditsiftv1.Cluster) { c.FirstEvent = at(13 * time.Hour) }, 19},
		"no events":        {func(c *auditsiftv1.Cluster) { c.FirstEvent, c.LastEvent = nil, nil }, 19},
	} {
		t.Run(name, func(t *testing.T) {
			var f fleet
			f.add(6, 0, "platform=aws")
			test.change(f.clusters[0])
			test.change(f.add(0, 20, "platform=gcp")[0])
			scope := f.problems()[0].Scope
			expect.Equal(t, "affected and others", []int64{scope.GetAffected(), scope.GetOtherClusters()}, []int64{6, test.others})
		})
	}
}

func TestForeignDetectorWithoutLabels(t *testing.T) {
	var f fleet
	for _, cluster := range f.add(0, 6, "platform=aws") {
		f.plant(cluster, "foreign", "ops/driver").Labels = nil
	}
	f.add(0, 20, "platform=gcp")[0].LastEvent = at(time.Hour)
	expect.Equal(t, "scope", f.problems()[0].Scope.GetText(), "in 6 of 6 clusters with platform=aws; in none of the other 19")
}

func TestAffectedClustersCountWithTheirFindingsLabels(t *testing.T) {
	var f fleet
	f.add(6, 0, "version=4.13.8")
	f.add(0, 20, "version=4.14.2")
	f.clusters[1].Labels["version"] = "4.14.2"
	f.clusters = f.clusters[1:]
	expect.Equal(t, "scope", f.problems()[0].Scope.GetText(), "in 6 of 6 clusters with version=4.13; in none of the other 20")

	// Now the twenty may as well have been in 4.13 at the time, and unaffected.
	for _, ended := range f.findings {
		ended.State = auditsiftv1.StateEnded
	}
	expect.Equal(t, "scope once it has ended", f.problems()[0].Scope, nil)
}
