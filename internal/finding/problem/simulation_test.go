package problem_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// randomFleet has labels as real ones do: uneven, bound to one another, missing
// here and there, and unique to a cluster.
func randomFleet(random *rand.Rand, size int) *fleet {
	uneven := func(values int) int { return min(random.IntN(values), random.IntN(values)) }
	f := new(fleet)
	for i := range size {
		platform, minor, patch := []string{"aws", "gcp", "azure", "baremetal"}[uneven(4)], uneven(4), random.IntN(4)
		labels := map[string]string{
			"platform": platform, "version": fmt.Sprintf("4.%d.%d", 13+minor, patch), "kubernetes": fmt.Sprintf("1.%d.%d", 26+minor, patch),
			"region": fmt.Sprint(platform, uneven(4)), "tier": fmt.Sprint(uneven(3)), "team": fmt.Sprint(random.IntN(12)),
			"customer": fmt.Sprint(i / 4), "id": fmt.Sprint(i),
		}
		if random.IntN(10) == 0 {
			delete(labels, "tier")
		}
		f.addCluster(labels)
	}
	return f
}

func (f *fleet) spread(random *rand.Rand, detector, component string, chance float64, labels map[string]string) {
	for _, cluster := range f.clusters {
		if matches(cluster, labels) && random.Float64() < chance {
			f.plant(cluster, detector, component)
		}
	}
}

func matches(cluster *auditsiftv1.Cluster, labels map[string]string) bool {
	return (labels["platform"] == "" || cluster.Labels["platform"] == labels["platform"]) &&
		(labels["version"] == "" || cluster.Labels["version"][:len("4.13")] == labels["version"])
}

var awsAnd413 = map[string]string{"platform": "aws", "version": "4.13"}

func TestRandomProblemsSeldomGetAScope(t *testing.T) {
	problems, scoped := 0, 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := randomFleet(random, 6+min(random.IntN(300), random.IntN(300)))
		for i := range 50 {
			f.spread(random, detector, fmt.Sprint(i), random.Float64()*random.Float64(), nil)
		}
		for _, p := range f.problems() {
			// Smaller problems never get one, and would flatter the rate.
			if len(p.Findings) >= 3 {
				problems++
				if p.Scope != nil {
					scoped++
				}
			}
		}
	}
	t.Logf("%d of %d problems got a scope", scoped, problems)
	if problems < 4000 || scoped*100 > problems {
		t.Error("want at most one in a hundred, of 4,000 or more")
	}
}

func TestPlantedProblemsGetTheirScope(t *testing.T) {
	const fleets = 200
	for _, test := range []struct {
		labels map[string]string
		// atLeast is by the fleet's size, the percentage that must get exactly those labels.
		atLeast map[int]int
	}{
		{map[string]string{"platform": "aws"}, map[int]int{12: 35, 24: 95, 48: 98, 96: 98}},
		{awsAnd413, map[int]int{24: 50, 48: 90, 96: 98}},
	} {
		for _, size := range []int{8, 12, 24, 48, 96} {
			exact, other := 0, 0
			for seed := range uint64(fleets) {
				random := rand.New(rand.NewPCG(seed, uint64(size)))
				f := randomFleet(random, size)
				f.spread(random, detector, "planted", 0.9, test.labels)
				for _, p := range f.problems() {
					if maps.Equal(p.Scope.GetLabels(), test.labels) {
						exact++
					} else if p.Scope != nil {
						other++
					}
				}
			}
			t.Logf("%v in %d clusters: %d%% exactly, %d%% another scope", test.labels, size, 100*exact/fleets, 100*other/fleets)
			if 100*exact/fleets < test.atLeast[size] {
				t.Errorf("want at least %d%% exactly", test.atLeast[size])
			}
		}
	}
}

func BenchmarkGroup(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	f := randomFleet(random, 1000)
	for i := range 300 {
		kind := []string{detector, detector, detector, detector, throttled}[i%5]
		f.spread(random, kind, fmt.Sprint(i), []float64{0.005, 0.02, 0.1, 0.5}[i%4], []map[string]string{nil, {"platform": "aws"}, awsAnd413}[i%3])
	}
	for b.Loop() {
		f.problems()
	}
	b.ReportMetric(float64(len(f.findings)), "findings")
}
